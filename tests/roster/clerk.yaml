name: clerk
description: Clerks.
system_prompt: Ask when in doubt.
tools: [ask_user]
