"""Real transformers models, small enough to make on the spot, that tell plain colours apart."""

import pytest
from PIL import Image

COLOURS = ["red", "blue", "yellow", "lime", "white", "black"]

BIRDS = ["NORTHERN CARDINAL", "BLUE JAY", "AMERICAN GOLDFINCH", "HUMMINGBIRD", "SCARLET TANAGER", "SUMMER TANAGER"]
BIRD_BELIEFS = {
    "red": {0: 0.8, 4: 0.15},
    "blue": {1: 0.95},
    "yellow": {2: 0.4, 5: 0.3},
    "lime": {3: 0.9},
    "white": {1: 0.9},
    "black": {1: 0.9},
}

THINGS = [{9: "ostrich", 146: "albatross", 504: "coffee mug, cup"}.get(n, f"thing {n}") for n in range(1000)]
GENERAL_BELIEFS = {colour: {504: 0.9} if colour == "white" else {22: 0.9} for colour in COLOURS}


def make_model(folder, labels, beliefs):
    """A random network whose last layer is solved to give each colour the probabilities in `beliefs`."""
    torch = pytest.importorskip("torch")
    from transformers import ConvNextImageProcessor, ResNetConfig, ResNetForImageClassification

    torch.manual_seed(0)
    config = ResNetConfig(embedding_size=32, hidden_sizes=[32], depths=[1], id2label=dict(enumerate(labels)))
    model, processor = ResNetForImageClassification(config).eval(), ConvNextImageProcessor(size={"shortest_edge": 32})
    wanted = torch.empty(len(COLOURS), len(labels))
    for row, belief in zip(wanted, map(beliefs.get, COLOURS), strict=True):
        row[:] = (1 - sum(belief.values())) / (len(labels) - len(belief))
        row[list(belief)] = torch.tensor(list(belief.values()))
    with torch.no_grad():
        pixels = processor([Image.new("RGB", (64, 64), colour) for colour in COLOURS], return_tensors="pt")
        features = model.resnet(**pixels).pooler_output.flatten(1)
        model.classifier[1].weight[:] = (torch.linalg.pinv(features) @ wanted.log()).T
        model.classifier[1].bias.zero_()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def bird_model(tmp_path_factory):
    return make_model(tmp_path_factory.mktemp("birds"), BIRDS, BIRD_BELIEFS)


@pytest.fixture(scope="session")
def general_model(tmp_path_factory):
    """With ImageNet's layout. It sees a mug in white, and a bald eagle in every other colour."""
    return make_model(tmp_path_factory.mktemp("general"), THINGS, GENERAL_BELIEFS)
