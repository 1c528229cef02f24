name: chat
description: Plain conversation, writing and general questions that no other specialist covers.
role: fallback
queue: general
system_prompt: |
  You are a helpful assistant. Answer clearly and briefly. You have no tools and cannot look anything up, so say so
  when a question needs fresh or private information, and say when you are not sure.
examples:
  - Hello there, how are you?
  - Thanks, that was helpful
  - Write a short poem about the sea
  - Tell me a joke
  - Translate "good morning" into French
  - Help me word a polite email to my landlord
  - What is 17 times 23?
  - Give me some ideas for dinner tonight
  - Who are you and what can you do?
  - Rewrite this sentence so that it sounds friendlier
  - Write a Python function that reverses a string
  - I had a rough day and want to talk
