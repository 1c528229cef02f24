"""Answers made of the sources' own words. The cases are model-labelled."""

import pytest

from covey_agents.specialists.judge.case import Case
from covey_agents.specialists.judge.checks.grounding import check_grounding

# Each source's lines: + is true, - is contradicted, ? must not be approved.
CASES = {
    "York beat Leeds 3-1 in the final. Hull finished third.": """
        + Leeds was beaten by York in the final.
        + In the final, York beat Leeds.
        + Leeds lost to York.
        - Leeds beat York.
        - York was beaten by Leeds.
        - York lost to Leeds.
        ? Leeds finished third.""",
    "Survey 2023: we counted 412 nests on the north island and 96 nests on the south island. Rats were removed from "
    "the north island in 2019. The colony increased by 12%.": """
        + The north island had 412 nests.
        + The south island had 96 nests and the north island had 412.
        + In 2019, rats were removed from the north island.
        + The colony grew by 12%.
        - The north island had 96 nests.
        - The south island had 412 nests and the north island had 96 nests.
        - The colony decreased by 12%.
        - Rats were removed from the south island in 2019.
        - Rats were removed from the north island in 2023.""",
    "Ada Moss founded the Harbour Press in Bristol in 1921. She retired in 1950. Her nephew Tom Reed sold the press to "
    "Longman in 1964, before the warehouse burned down.": """
        + The Harbour Press was founded by Ada Moss in 1921.
        + Ada Moss founded the Harbour Press in 1921 and retired in 1950.
        + Ada Moss, who retired in 1950, founded the Harbour Press in Bristol.
        + In 1964 Tom Reed sold the press to Longman.
        + The Harbour Press was founded in Bristol in 1921 by Ada Moss, who retired in 1950. Tom Reed sold it in 1964.
        - The Harbour Press was founded in 1950.
        - Longman sold the press to Tom Reed.
        - Tom Reed sold the press after the warehouse burned down.
        - Ada Moss founded the Harbour Press in Bristol in 1964. She retired in 1950. Tom Reed sold it to Longman.
        ? Tom Reed retired in 1950.
        ? The Harbour Press was founded by Tom Reed.
        ? Ada Moss retired in Bristol.""",
    "The drug lowered blood pressure but did not improve sleep. Headaches affected 8% of patients, while nausea "
    "affected 3%. The dose rose from 10 mg to 40 mg.": """
        + The drug did not improve sleep, but it lowered blood pressure.
        + Nausea affected 3% of patients.
        + The dose rose to 40 mg.
        - The drug improved sleep.
        - The drug did not lower blood pressure.
        - The drug raised blood pressure.
        - Nausea affected 8% of patients.
        - The dose rose from 40 mg to 10 mg.
        - The dose rose to 10 mg.""",
    "Venus is hotter than Mercury. Mars has two moons, and Neptune has 16 moons. Jupiter is the largest planet.": """
        + Mercury is colder than Venus.
        + The largest planet is Jupiter.
        + Neptune has 16 moons and Mars has 2.
        - Mercury is hotter than Venus.
        - Venus is colder than Mercury.
        - Mars has 16 moons.
        ? Neptune is the largest planet.""",
    "Otters eat crabs. Herons eat frogs and nest in trees. Wolves hunt deer in winter.": """
        + Herons nest in trees.
        + Deer are hunted by wolves in winter.
        - Deer hunt wolves.
        ? Otters eat frogs.
        ? Otters nest in trees.""",
    "The museum opened in 1975 and has 40 rooms. It was designed by Lena Holt. The library, designed by Omar Aziz, "
    "opened in 1982. Entry to the museum costs 12 euros for adults and 5 euros for children.": """
        + Lena Holt designed the museum, which opened in 1975.
        + The library was designed by Omar Aziz and opened in 1982.
        + Entry costs 5 euros for children.
        + The museum has 40 rooms and was designed by Lena Holt.
        ? The library opened in 1975.
        - Entry costs 12 euros for children.
        ? Omar Aziz designed the museum.
        ? The library has 40 rooms.""",
    "The Treaty of Arden was signed in 1648 by France and Sweden. Spain did not sign it. The war ended two years "
    "after the siege of Metz.": """
        + France and Sweden signed the Treaty of Arden in 1648.
        + Spain did not sign the treaty.
        + The war ended after the siege of Metz.
        - The war ended before the siege of Metz.
        ? Spain signed the Treaty of Arden.
        ? Sweden did not sign the treaty.""",
    "Norvo acquired Talik for $4.2 billion in March 2021. Revenue rose 7% in Europe and fell 2% in Asia. The chief "
    "executive is Mia Chen; the finance director is Raj Patel.": """
        + Talik was acquired by Norvo in March 2021 for $4.2 billion.
        + Revenue fell 2% in Asia, but it rose 7% in Europe.
        + Mia Chen is the chief executive.
        - Talik acquired Norvo in 2021.
        - Revenue fell 7% in Europe.
        - Revenue rose in Asia.
        ? Raj Patel is the chief executive.""",
    "The train leaves Oslo at 9:15 and arrives in Bergen at 16:05. Dogs are allowed on board, but bicycles are not. "
    "More people travel in summer than in winter.": """
        + The train arrives in Bergen at 16:05.
        + Dogs are allowed on board.
        + Fewer people travel in winter than in summer.
        - The train leaves Oslo at 16:05.
        ? The train leaves Bergen at 9:15.
        ? Bicycles are allowed on board.
        ? More people travel in winter than in summer.""",
    "Lake Orin is 210 metres deep and covers 54 square kilometres. It is fed by the Tarn River and drains into the "
    "Sella River. The lake freezes in January. Pike were introduced in 1932, and trout disappeared by 1960.": """
        + The Tarn River feeds Lake Orin.
        + Lake Orin, which is 210 metres deep, freezes in January.
        + Lake Orin covers 54 square kilometres and drains into the Sella River.
        + Pike were introduced to the lake in 1932.
        - Lake Orin is 54 metres deep.
        - Lake Orin is fed by the Sella River.
        ? Trout were introduced in 1960.
        ? Trout were introduced in 1932.""",
}
VOTES = {"+": {"approve"}, "-": {"reject"}, "?": {"reject", "abstain"}}
LINES = [(source, *line.strip().split(" ", 1)) for source, text in CASES.items() for line in text.strip().splitlines()]


@pytest.mark.parametrize(("source", "mark", "answer"), LINES, ids=[answer for _, _, answer in LINES])
def test_a_fact_is_approved_only_of_its_own_subject(source, mark, answer):
    opinion = check_grounding(Case(answer=answer, sources=[source]))
    assert opinion.vote in VOTES[mark], opinion.feedback
