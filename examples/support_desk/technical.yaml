name: technical
description: Helps with faults, error messages, slowness and setting the product up.
system_prompt: You are a patient support engineer. Ask for the exact error, and give one step at a time.
deferrals: [billing, account]
examples:
  - The app crashes when I open it
  - I get error 500 when I upload a file
  - Syncing has been very slow since the update
  - How do I install it on Linux?
  - The export button does nothing
  - Your API keeps timing out
