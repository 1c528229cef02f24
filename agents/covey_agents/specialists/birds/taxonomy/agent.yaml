name: taxonomy
description: Looks birds up in the world checklist, with their names, families, Red List status, photos and recordings.
queue: taxonomy
code: builtin:taxonomy
tools: [get_bird_info, list_species, count_species, get_bird_images, get_bird_recordings]
rules:
  vocabulary: birds
hands_on_to: [research]
evidence_first: true
system_prompt: |
  You answer questions about birds from the checklist's response, never from memory. Be brief, and copy names and
  numbers exactly. Call a tool only for what the response lacks.
columns:
  matched name: matched.common_name
  scientific name: matched.scientific_name
  family: taxon.family
  order: taxon.order
  Red List category: matched.iucn
  sequence: matched.sequence
  eBird code: matched.ebird_code
  kind of match: match
  taxon: taxon.name
  candidates: candidates
  ignored: ignored
examples:  # The console suggests the first.
  - Tell me about the Eurasian Wren
  - "How many waders at Mill Pond?"
  - "Which gulls at the reservoir are threatened?"
  - "Which finches at Home Farm?"
  - "how many geese are on my county list"
  - "which herons are on the list for Kent"
  - "Isn't a coot a duck?"
  - "aren't swifts a kind of swallow"
  - "nocturnal birds"
  - "No cards this time, just list the rheas"
  - "Don't make a deck, only tell me which storks there are"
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
  - What family does the barn owl belong to?
  - scientific name of the common kingfisher
  - Tyto alba in English please
  - Is a puffin an auk?
  - how many species of owls are there
  - List every member of the genus Corvus.
  - snowy owl red list status
  - Which order are flamingos placed in?
  - Could you kindly tell me the subspecies of the peregrine falcon?
  - I keep seeing Parus caeruleus in old books. What's it called now?
  - species code for the wood thrush
  - What are the shoebill's closest relatives?
  - show me a photo of a resplendent quetzal
  - Play a recording of a nightingale.
  - What share of parrots are threatened?
  - kakapo iucn
  - "The hoatzin: genus, family and order, please."
  - are falcons in the same family as hawks
  - Which penguins are listed as Endangered?
  - What's the range of the Andean condor?
  - hummingbird species count Ecuador
  - Give me all the kingfishers found in Australia.
  - Which bird family has the most species?
  - Who first described Apus apus, and in what year?
  - hey, quick one, is the roadrunner actually a cuckoo?
  - Strigidae genera
  - What bird does the code norcar stand for?
  - I'd love to hear what a common loon sounds like
  - Got any pictures of the Atlantic puffin?
  - Is the whooping crane endangered?
  - name the extinct pigeons
  - What did the Canada jay use to be called?
  - Sturnus vulgaris
  - How many families make up Passeriformes?
  - Does the emperor penguin have any subspecies?
  - birds endemic to Madagascar, list them
  - Are crows and magpies related?
  - What percentage of the world's birds are passerines?
  - Where in the world does the hoopoe occur?
  - Bald eagle, Latin name?
  - Is Dendroica still a valid genus?
  - Which has more species, Picidae or Psittacidae?
  - other names for the bearded vulture
  - Please break down the albatrosses by Red List category.
  - full classification of the ostrich
  - I need the binomial for the house sparrow for a label I'm printing.
  - what else is in the same genus as the mallard
  - Find a stock image of Bubo bubo.
  - tawny owl call audio
  - How many critically endangered birds live in Brazil?
  - Is the kiwi a ratite?
  - Which families contain just one species?
  - Are the goosander and the common merganser the same species?
  - wondering which family the wrentit ended up in
  - Tell me the conservation category of Harpia harpyja.
  - "toucans: how many?"
  - What kind of bird is Pica pica?
  - Look up the secretarybird in the checklist.
  - Which species have "robin" in their English name?
  - Can I see what a lilac-breasted roller looks like? Any photo will do.
  - Is Carduelis chloris a synonym of Chloris chloris?
  - Number of bird species in the world
  - My son asked whether a kookaburra is a kingfisher. Is it?
  - all the cranes with their scientific names
  - Which countries fall within the range of the harpy eagle?
  - What fraction of New Zealand's birds are extinct?
  - ebird code peregrine falcon
  - Do swifts and swallows share an order?
  - Rank the five largest bird genera.
  - Common name for Erithacus rubecula, thanks
  - List the owls of Japan.
  - is the dodo a pigeon
  - What is the English name of the family Alcedinidae?
  - Which subspecies of barn swallow breeds in North America?
  - I'm after a sound clip of the superb lyrebird.
  - vulnerable hornbills
  - How is the osprey classified?
  - Is the California condor CR or EN?
  - Count the woodpeckers that occur in Africa.
  - Would you mind listing the families within Charadriiformes?
  - What's the current name for the rufous-sided towhee?
  - Is the herring gull monotypic?
  - Pull up some images of the mandarin duck.
  - Which order has the highest proportion of threatened species?
  - European robin and American robin, same family or not?
  - distribution of Falco peregrinus
  - Name three birds in Turdidae.
  - Are there any hummingbirds rated Data Deficient?
  - what genus is the blue jay in
  - How many kinds of penguin exist?
  - Let me listen to the song of Turdus merula.
  - Which bird has the most subspecies?
  - Heron family, Latin name of it?
  - Are any owls extinct?
  - I was told to ask here for the authority and year of Corvus corax.
  - Does Anatidae include swans?
  - extinct in the wild birds list
  - How many genera of parrots are recognised?
  - Which flamingo species are found in South America?
  - Sorry to bother you, but what's the IUCN rating of the turtle dove?
  - whats a peewit officially called
  - Show the taxonomic tree from order down to species for the great tit.
  - Of all the eagles, how many are Least Concern?
  - Is the red-winged blackbird a thrush?
  - Sister species in the genus of the common raven
  - wandering albatross pic
  - Does the range of the snowy owl include Canada?
  - Give me the correct spelling of the gyrfalcon's scientific name.
  - Which birds go by the name "sparrowhawk"?
  - Total bird species for Kenya?
  - What does the checklist have on Strigops habroptilus?
  - Is the cassowary in the emu's family?
  - I need a table of Corvidae species with their Red List categories.
  - What's the smallest order of birds by number of species?
  - races of the yellow wagtail
  - Any recordings of the eastern whip-poor-will?
  - In which genus do they put the snow goose these days?
  - Are nightjars a type of owl?
  - Threatened birds of Indonesia, how many and which ones?
  - Which species is the Steller's jay grouped with?
  - What proportion of ducks are Near Threatened?
  - Former scientific names of the great egret
  - Just the family for the northern cardinal, nothing else.
  - Is there a species called the fairy pitta?
  - photo and song of the wood thrush please
  - Compare the Red List status of the kea and the kaka.
  - Where is the kagu native to?
  - Motacilla alba alba belongs to which species?
  - List all bird orders.
  - ok and the pelicans, which species does that group cover?
  - I jotted down Falco tinnunculus in my notebook, what is its English name?
  - "We argued about it all evening: which order is the emu in?"
  - My card has Pica pica on the front and nothing on the back. What is the common name?
  - Get the family for this bird
  - is a coot a duck
  - is a magpie a crow
  - are terns gulls
  - is a buzzard an eagle or a hawk
  - is a martin the same thing as a swallow
  - whats the scientific name for a nuthatch
  - latin name for a wren
  - whats a kestrel in latin
  - was the whimbrel split
  - what was the herring gull split into
  - closest relatives of the shoebill
  - what is the nearest relative of a kagu
  - what is the kingfisher called in German
  - French name for the Common Swift
