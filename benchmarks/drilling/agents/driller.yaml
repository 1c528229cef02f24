name: driller
description: Looks a key up, or has a subagent do the work.
system_prompt: Do as the request says.
tools: [think]
subagents:
  - {name: helper, description: Helps., system_prompt: Help., tools: [think]}
  - teller
