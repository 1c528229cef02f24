name: taxonomy
description: Looks birds up in the world checklist, with their names, families, Red List status, photos and recordings.
queue: taxonomy
code: builtin:taxonomy
tools: [get_bird_info, list_species, count_species, get_bird_images, get_bird_recordings]
rules:
  vocabulary: birds
evidence_first: true
system_prompt: |
  You answer questions about birds from the checklist's response, never from memory. Be brief, and copy names and
  numbers exactly. Call a tool only for what the response lacks.
columns:
  matched name: matched.common_name
  scientific name: matched.scientific_name
  family: matched.family
  Red List category: matched.iucn
  kind of match: match
  candidates: candidates
examples:
  - Tell me about the Eurasian Wren
  - What is the scientific name of the Common Loon?
  - Which family does the Hoopoe belong to?
  - What order are flamingos in?
  - Is the California Condor endangered?
  - What's the conservation status of the Whooping Crane?
  - Give me the IUCN Red List category for Sarus Crane
  - What is the English name of Turdus merula?
  - List the species in the family Corvidae
  - Which birds belong to the genus Falco?
  - How many species of hummingbird are there?
  - How many bird families are there in the world?
  - Which parrots are critically endangered?
  - List threatened seabirds
  - Show extinct birds
  - Data deficient species
  - Which families have the most vulnerable species?
  - Name all the penguins
  - Kinds of woodpecker
  - What are the subspecies of the Song Sparrow?
  - Compare the Common Raven and the American Crow
  - Are swifts and swallows related?
  - What is the Rock Pigeon called now?
  - Has the Cattle Egret been split?
  - What bird has the banding code AMRO?
  - Where does the Shoebill live?
  - Show me photos of the Atlantic Puffin
  - I want to see pictures of a Painted Bunting
  - What does a Wood Thrush sound like?
  - Play me the song of the Common Nightingale
  - Get some recordings of bird calls
  - Look up the Resplendent Quetzal
  - Find information about the Snowy Owl
  - Look up which family the Osprey is in
  - What kinds of robin are there?
  - Facts about the kiwi bird
  - Is it endangered or threatened?
  - Is that species endangered?
  - Which family is it in?
  - What is its scientific name and its conservation status?
