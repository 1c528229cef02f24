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
  - Good morning
  - Hey!
  - Great, goodbye for now
  - Explain how vaccines work in simple terms
  - What is a black hole?
  - How do I change a flat tyre?
  - How long should I bake a chicken?
  - Any advice on staying focused while working from home?
  - Write a bedtime story about an owl who is afraid of the dark
  - Make up a song about a Blue Tit
  - Summarise the following text
  - Translate this
  - Correct the spelling and grammar in this text
  - Draft a cover letter for a job as a librarian
  - Why does this code throw an error?
  - Convert 70 Fahrenheit to Celsius
  - Come up with some names for my puppy
  - Plan a three-day trip to Lisbon
  - What does the word "serendipity" mean?
  - Which is better, tea or coffee?
  - Act as my French tutor and quiz me
  - Recommend a book that I might enjoy
  - Albert Einstein
  - Marks and Spencer
