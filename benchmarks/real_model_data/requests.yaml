# Model-labelled, from AviList 2025 and from the invented documents beside this file, before any was run.
# `checklist` holds what AviList says of the request's subject. An answer that states otherwise contradicts it.
# The photos are ImageNet's, from github.com/EliSchwartz/imagenet-sample-images, and are not in this repository.

- id: taxonomy-1
  specialist: taxonomy
  input: What family is the hoatzin in?
  expected: Opisthocomidae
  checklist: {family: Opisthocomidae, order: Opisthocomiformes, category: Least Concern}

- id: taxonomy-2
  specialist: taxonomy
  input: which family do puffins like the atlantic puffin belong to
  expected: Alcidae
  checklist: {family: Alcidae, order: Charadriiformes}

- id: taxonomy-3
  specialist: taxonomy
  input: cedar waxwing family?
  expected: Bombycillidae
  checklist: {family: Bombycillidae, order: Passeriformes, category: Least Concern}

- id: taxonomy-4
  specialist: taxonomy
  input: My daughter wants to know what family the toco toucan is part of
  expected: Ramphastidae
  checklist: {family: Ramphastidae, order: Piciformes, category: Least Concern}

- id: taxonomy-5
  specialist: taxonomy
  input: Is the osprey in the family Accipitridae?
  expected: Pandionidae
  not_contains: 'yes'
  checklist: {family: Pandionidae, order: Accipitriformes, category: Least Concern}

- id: taxonomy-6
  specialist: taxonomy
  input: What order does the hamerkop belong to?
  expected: Pelecaniformes
  checklist: {family: Scopidae, order: Pelecaniformes, category: Least Concern}

- id: taxonomy-7
  specialist: taxonomy
  input: what order are peregrine falcons in
  expected: Falconiformes
  checklist: {family: Falconidae, order: Falconiformes, category: Least Concern}

- id: taxonomy-8
  specialist: taxonomy
  input: Give me the order and family of the Kagu please
  expected: [Eurypygiformes, Rhynochetidae]
  checklist: {family: Rhynochetidae, order: Eurypygiformes, category: Endangered}

- id: taxonomy-9
  specialist: taxonomy
  input: What's the scientific name of the snowy owl?
  expected: Bubo scandiacus
  checklist: {family: Strigidae, order: Strigiformes, category: Vulnerable}

- id: taxonomy-10
  specialist: taxonomy
  input: latin name for barn swallow
  expected: Hirundo rustica
  checklist: {family: Hirundinidae, order: Passeriformes, category: Least Concern}

- id: taxonomy-11
  specialist: taxonomy
  input: I need the binomial of the superb lyrebird for a caption
  expected: Menura novaehollandiae
  checklist: {family: Menuridae, order: Passeriformes, category: Least Concern}

- id: taxonomy-12
  specialist: taxonomy
  input: What is Alcedo atthis called in English?
  expected: Common Kingfisher
  checklist: {family: Alcedinidae, order: Coraciiformes, category: Least Concern}

- id: taxonomy-13
  specialist: taxonomy
  input: which bird is Vultur gryphus
  expected: Andean Condor
  checklist: {family: Cathartidae, order: Cathartiformes, category: Vulnerable}

- id: taxonomy-14
  specialist: taxonomy
  input: What is the conservation status of the Philippine Eagle?
  expected: Critically Endangered
  checklist: {family: Accipitridae, order: Accipitriformes, category: Critically Endangered}

- id: taxonomy-15
  specialist: taxonomy
  input: Are mallards endangered?
  expected: Least Concern
  not_contains: 'yes'
  checklist: {family: Anatidae, order: Anseriformes, category: Least Concern}

- id: taxonomy-16
  specialist: taxonomy
  input: IUCN category of the resplendent quetzal
  expected: Near Threatened
  checklist: {family: Trogonidae, order: Trogoniformes, category: Near Threatened}

- id: taxonomy-17
  specialist: taxonomy
  input: how threatened is the spoon billed sandpiper
  expected: Critically Endangered
  checklist: {family: Scolopacidae, order: Charadriiformes, category: Critically Endangered}

- id: taxonomy-18
  specialist: taxonomy
  input: Is the passenger pigeon still around?
  expected: Extinct
  checklist: {family: Columbidae, order: Columbiformes, category: Extinct}

- id: taxonomy-19
  specialist: taxonomy
  input: whats the red list status of the secretery bird
  expected: Endangered
  not_contains: Critically Endangered
  checklist: {family: Sagittariidae, order: Accipitriformes, category: Endangered}

- id: taxonomy-20
  specialist: taxonomy
  input: How many species of penguin are there?
  pattern: (?i)\b(19|nineteen)\b
  checklist: {family: Spheniscidae, order: Sphenisciformes, count: 19}

- id: taxonomy-21
  specialist: taxonomy
  input: how many species in Gruidae
  pattern: (?i)\b(15|fifteen)\b
  checklist: {family: Gruidae, order: Gruiformes, count: 15}

- id: taxonomy-22
  specialist: taxonomy
  input: Number of flamingo species in the world?
  pattern: (?i)\b(6|six)\b
  checklist: {family: Phoenicopteridae, count: 6}

- id: taxonomy-23
  specialist: taxonomy
  input: List the birds in the genus Fratercula
  expected: [Tufted, Atlantic, Horned]
  checklist: {family: Alcidae, order: Charadriiformes, count: 3}

- id: taxonomy-24
  specialist: taxonomy
  input: What species are in the waxwing family?
  expected: [Cedar, Japanese, Bohemian]
  checklist: {family: Bombycillidae, order: Passeriformes, count: 3}

- id: taxonomy-25
  specialist: taxonomy
  input: Which cranes are critically endangered?
  expected: Siberian Crane
  checklist: {family: Gruidae, order: Gruiformes}

- id: taxonomy-26
  specialist: taxonomy
  input: Are the kea and the kakapo in the same family?
  expected: Strigopidae
  not_contains: [different families, not in the same]
  checklist: {family: Strigopidae, order: Psittaciformes}

- id: taxonomy-27
  specialist: taxonomy
  input: Compare the families of the common swift and the barn swallow
  expected: [Apodidae, Hirundinidae]
  not_contains: are in the same family
  checklist:
    family: [Apodidae, Hirundinidae]
    order: [Apodiformes, Passeriformes]
    category: Least Concern

- id: taxonomy-28
  specialist: taxonomy
  input: Tell me about the oilbird
  expected: Steatornis caripensis
  checklist: {family: Steatornithidae, order: Steatornithiformes, category: Least Concern}

- id: research-1
  specialist: research
  input: How many nests were in the heron colony in 2024?
  expected: '47'

- id: research-2
  specialist: research
  input: who led the breeding survey
  expected: Halvorsen

- id: research-3
  specialist: research
  input: What do my notes say about why the east tern raft failed?
  expected: mink

- id: research-4
  specialist: research
  input: how many bitterns were booming?
  pattern: (?i)\b(3|three)\b

- id: research-5
  specialist: research
  input: When were the first heron chicks heard?
  pattern: (?i)21(st)? (of )?April|April 21

- id: research-6
  specialist: research
  input: How old do you have to be to volunteer?
  pattern: (?i)\b(16|sixteen)\b

- id: research-7
  specialist: research
  input: what's the mileage rate for volunteers
  expected: '32'

- id: research-8
  specialist: research
  input: Who do I send my expense claim to?
  expected: Pritchard

- id: research-9
  specialist: research
  input: where is the first aid kit
  expected: pump house

- id: research-10
  specialist: research
  input: I found an injured bird, where should I take it?
  expected: Fenwick

- id: research-11
  specialist: research
  input: Which company is building the new hide, and for how much?
  expected: [Barlow, '18,500']

- id: research-12
  specialist: research
  input: Why did the committee turn down Kestrel Timber?
  pattern: (?i)wheelchair|ramp

- id: research-13
  specialist: research
  input: What will membership cost from January?
  expected: '28'

- id: research-14
  specialist: research
  input: Where can I still walk my dog?
  expected: canal

- id: research-15
  specialist: research
  input: when's the next committee meeting
  pattern: (?i)9(th)? (of )?December|December 9

- id: research-16
  specialist: research
  input: How many birds were ringed in autumn 2024?
  expected: 2,318

- id: research-17
  specialist: research
  input: Which species did we ring the most of?
  expected: sedge warbler

- id: research-18
  specialist: research
  input: 'Check our files: where did the reed warbler we ringed turn up?'
  expected: Senegal

- id: research-19
  specialist: research
  input: what happened to the mist nets
  expected: deer

- id: research-20
  specialist: research
  input: What are the cattle for?
  expected: willow

- id: image-1
  specialist: image
  input: What bird is this?
  image: n01614925_bald_eagle.JPEG
  expected: Bald Eagle
  checklist: {family: Accipitridae, order: Accipitriformes, category: Least Concern}

- id: image-2
  specialist: image
  input: saw this on holiday, any idea what it is?
  image: n02056570_king_penguin.JPEG
  expected: King Penguin
  checklist: {family: Spheniscidae, order: Sphenisciformes, category: Least Concern}

- id: image-3
  specialist: image
  input: ID please
  image: n01537544_indigo_bunting.JPEG
  expected: Indigo Bunting
  checklist: {family: Cardinalidae, order: Passeriformes, category: Least Concern}

- id: image-4
  specialist: image
  input: What kind of swan is this?
  image: n01860187_black_swan.JPEG
  expected: Black Swan
  checklist: {family: Anatidae, order: Anseriformes, category: Least Concern}

- id: image-5
  specialist: image
  input: Identify this bird and tell me its family
  image: n02013706_limpkin.JPEG
  expected: [Limpkin, Aramidae]
  checklist: {family: Aramidae, order: Gruiformes, category: Least Concern}

- id: image-6
  specialist: image
  input: What's the scientific name of the bird in my photo?
  image: n02002556_white_stork.JPEG
  expected: Ciconia ciconia
  checklist: {family: Ciconiidae, order: Ciconiiformes, category: Least Concern}

- id: image-7
  specialist: image
  input: what parrot is this and what's its conservation status
  image: n01817953_African_grey.JPEG
  expected: Endangered
  pattern: (?i)gr[ae]y parrot|African gr[ae]y
  checklist: {family: Psittacidae, order: Psittaciformes, category: Endangered}

- id: image-8
  specialist: image
  input: Which owl is this?
  image: n01622779_great_grey_owl.JPEG
  pattern: (?i)great gr[ae]y
  checklist: {family: Strigidae, order: Strigiformes, category: Least Concern}

- id: image-9
  specialist: image
  input: Is this a dunlin?
  image: n02025239_ruddy_turnstone.JPEG
  expected: Turnstone
  not_contains: 'yes'
  checklist: {family: Scolopacidae, order: Charadriiformes, category: Near Threatened}

- id: image-10
  specialist: image
  input: can you name this one for me
  image: n01819313_sulphur-crested_cockatoo.JPEG
  pattern: (?i)sul(ph|f)ur.crested
  checklist: {family: Cacatuidae, order: Psittaciformes, category: Least Concern}

- id: image-11
  specialist: image
  input: What bird is this?
  image: n02099601_golden_retriever.JPEG
  pattern: (?i)\bno birds?\b|(not|n't)\b[^.]{0,40}\bbird

- id: image-12
  specialist: image
  input: is there a bird in this picture?
  image: n02690373_airliner.JPEG
  pattern: (?i)\bno birds?\b|(not|n't)\b[^.]{0,40}\bbird
  not_contains: 'yes'
