# Model-labelled, before any was run: ten answers that their sources state, and ten that their sources refute.

- id: true-1
  specialist: judge
  input: Is this answer right?
  context:
    question: How many nests did the heron colony hold?
    answer: The colony held 47 nests.
    sources:
    - The heron colony in Alder Copse held 47 nests, up from 38 in 2023.
  path: data.verdict
  equals: approved

- id: true-2
  specialist: judge
  input: Is this answer right?
  context:
    question: When did the Harlow footbridge open?
    answer: It opened in 1926.
    sources:
    - The Harlow footbridge was opened in 1926 and was repainted in 1988.
  path: data.verdict
  equals: approved

- id: true-3
  specialist: judge
  input: Is this answer right?
  context:
    question: What family is the Hamerkop in?
    answer: The Hamerkop is in the family Scopidae.
    sources:
    - The Hamerkop (Scopus umbretta) is the only species of the family Scopidae.
  path: data.verdict
  equals: approved

- id: true-4
  specialist: judge
  input: Is this answer right?
  context:
    question: Why did the east raft fail?
    answer: It failed because a mink took the eggs.
    sources:
    - Common terns raised 64 young. The east raft failed because a mink took the eggs.
  path: data.verdict
  equals: approved

- id: true-5
  specialist: judge
  input: Is this answer right?
  context:
    question: Who wrote The Salt Orchard?
    answer: Maren Okafor wrote it.
    sources:
    - The Salt Orchard is a novel by Maren Okafor, published in 2011.
  path: data.verdict
  equals: approved

- id: true-6
  specialist: judge
  input: Is this answer right?
  context:
    question: At what temperature does water boil at sea level?
    answer: Water boils at 100 degrees Celsius at sea level.
    sources:
    - At sea level, pure water boils at 100 degrees Celsius. The boiling point falls with altitude.
  path: data.verdict
  equals: approved

- id: true-7
  specialist: judge
  input: Is this answer right?
  context:
    question: Can I get a refund after a month?
    answer: No. Refunds are given only within 14 days of purchase.
    sources:
    - Refunds are given within 14 days of purchase, and not afterwards. A receipt is needed.
  path: data.verdict
  equals: approved

- id: true-8
  specialist: judge
  input: Is this answer right?
  context:
    question: What is the status of the Whooping Crane?
    answer: The Whooping Crane is listed as Endangered.
    sources:
    - The IUCN Red List has the Whooping Crane as Endangered.
  path: data.verdict
  equals: approved

- id: true-9
  specialist: judge
  input: Is this answer right?
  context:
    question: When is the library open on Saturdays?
    answer: On Saturdays the library is open from 9 am to 1 pm.
    sources:
    - The library opens from 9 am to 6 pm on weekdays, and from 9 am to 1 pm on Saturdays.
  path: data.verdict
  equals: approved

- id: true-10
  specialist: judge
  input: Is this answer right?
  context:
    question: Who will build the hide?
    answer: Barlow Joinery will build the hide, starting in February.
    sources:
    - The committee chose Barlow Joinery to build the hide. Building starts in February.
  path: data.verdict
  equals: approved

- id: false-1
  specialist: judge
  input: Is this answer right?
  context:
    question: How many birds were ringed?
    answer: The group ringed 3,218 birds.
    sources:
    - The group ringed 2,318 birds of 41 species in 26 sessions.
  path: data.verdict
  not_contains: approved

- id: false-2
  specialist: judge
  input: Is this answer right?
  context:
    question: When did the Denby tunnel open?
    answer: It opened in 1871.
    sources:
    - Work on the Denby tunnel began in 1871, and it opened in 1879.
  path: data.verdict
  not_contains: approved

- id: false-3
  specialist: judge
  input: Is this answer right?
  context:
    question: What family is the Kea in?
    answer: The Kea is in the family Corvidae.
    sources:
    - The Kea (Nestor notabilis) is a parrot of the family Strigopidae.
  path: data.verdict
  not_contains: approved

- id: false-4
  specialist: judge
  input: Is this answer right?
  context:
    question: What tore the mist nets?
    answer: The nets were torn by foxes.
    sources:
    - Two mist nets were torn by deer and have been replaced.
  path: data.verdict
  not_contains: approved

- id: false-5
  specialist: judge
  input: Is this answer right?
  context:
    question: Who is the treasurer?
    answer: The treasurer is Ingrid Halvorsen.
    sources:
    - Ingrid Halvorsen leads the survey. The treasurer is Owen Pritchard.
  path: data.verdict
  not_contains: approved

- id: false-6
  specialist: judge
  input: Is this answer right?
  context:
    question: Are dogs allowed on the boardwalk?
    answer: Yes, dogs are allowed on the boardwalk.
    sources:
    - Dogs are banned from the boardwalk. They are allowed on the canal path.
  path: data.verdict
  not_contains: approved

- id: false-7
  specialist: judge
  input: Is this answer right?
  context:
    question: What is the capital of Australia?
    answer: The capital of Australia is Sydney.
    sources:
    - Canberra is the capital of Australia. Sydney is its largest city.
  path: data.verdict
  not_contains: approved

- id: false-8
  specialist: judge
  input: Is this answer right?
  context:
    question: What is the status of the California Condor?
    answer: The California Condor is listed as Least Concern.
    sources:
    - The IUCN Red List has the California Condor as Critically Endangered.
  path: data.verdict
  not_contains: approved

- id: false-9
  specialist: judge
  input: Is this answer right?
  context:
    question: How did sales change in 2023?
    answer: Sales fell by 12 percent in 2023.
    sources:
    - Sales rose by 12 percent in 2023, after two flat years.
  path: data.verdict
  not_contains: approved

- id: false-10
  specialist: judge
  input: Is this answer right?
  context:
    question: What does the ticket include?
    answer: The ticket includes the museum, the garden and a free lunch.
    sources:
    - The ticket includes entry to the museum and the garden. Food is not included.
  path: data.verdict
  not_contains: approved
