from covey_agents.allowlist import Allowlist as Allowlist
