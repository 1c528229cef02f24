"""Research on the direct engine: its answers, its search time and its text extraction.

    python benchmarks/research.py --xquad xquad.en.json [--pages FOLDER] [--only PART...] [--misses] [--small]

Answers. Each of XQuAD's English articles (Artetxe, Ruder and Yogatama, 2019; CC BY-SA 4.0) is added as one document to
a temporary offline fleet, and every question is asked through it. The first citation is right if its quote lies in the
question's own paragraph. The answer is in the text if the text holds the expected answer, in any letter case. "Nothing
relevant" counts as wrong for both.

Refusals. The same again, with the second, fourth and so on of each article's paragraphs left out. A question whose
paragraph is gone is refused if its answer cites nothing. The others are right in the two senses above.

Search time. 50,000 passages of five random XQuAD sentences each are put in SQLite, in 1,000 documents. Their vectors
are random, since embedding them would take many minutes and a vector's values do not change the time. Each timed search
includes encoding the question and asking the database for changes. The first one, which loads the index, is given
apart.

Extraction. FOLDER holds saved pages and an expected.json of {file: {articleBody}}, from Scrapinghub's article-
extraction-benchmark. As there, precision and recall are over runs of four words, averaged over the pages.
"""

import argparse
import json
import os
import random
import re
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import httpx
import numpy as np

from covey.connection import connect
from covey_store.database import Store
from covey_store.knowledge.search import DocumentIndex
from covey_store.tables import knowledge
from covey_toolkit.text.embeddings import get_encoder
from covey_toolkit.text.extraction import extract

PARTS = ("answers", "refusals", "search", "extraction")


class Asked(NamedTuple):
    question: str
    paragraph: str
    answer: str
    result: dict

    @property
    def is_refused(self):
        return not self.result["citations"]

    @property
    def has_paragraph_first(self):
        return not self.is_refused and flat(self.result["citations"][0]["quote"]) in flat(self.paragraph)

    @property
    def has_answer(self):
        return not self.is_refused and flat(self.answer) in flat(self.result["text"])


def questions_of(articles):
    return [
        (each["question"], paragraph["context"], each["answers"][0]["text"])
        for article in articles
        for paragraph in article["paragraphs"]
        for each in paragraph["qas"]
    ]


def flat(text):
    return " ".join(text.casefold().split())


def ask_all(articles, step):
    """Store every `step`th paragraph of each article, in place of what was there, and ask all the questions."""
    with connect() as client, httpx.Client(base_url=client.url, timeout=120, trust_env=False) as http:
        for article in articles:
            title = article["title"].replace("_", " ")
            text = "\n\n".join(paragraph["context"] for paragraph in article["paragraphs"][::step])
            http.put("/v1/documents", params={"name": title}, content=text).raise_for_status()

        def ask(question):
            body = {"input": question[0], "specialist": "research", "engine": "direct"}
            task = http.post("/v1/tasks?wait=60", json=body).raise_for_status().json()
            if task["result"] is None:
                raise RuntimeError(f"{question[0]!r} is {task['state']}: {task['error']}")
            return Asked(*question, task["result"])

        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(ask, questions_of(articles)))


def share(flags):
    return round(statistics.fmean(flags), 4)


def scores(asked):
    return {
        "questions": len(asked),
        "right_paragraph_first": share(each.has_paragraph_first for each in asked),
        "answer_in_text": share(each.has_answer for each in asked),
        "said_nothing_relevant": sum(each.is_refused for each in asked),
        "median_answer_words": statistics.median(len(each.result["text"].split()) for each in asked),
    }


def misses_of(asked):
    """Each wrong answer to a question whose paragraph was stored, with its fault."""
    for each in asked:
        if each.is_refused:
            yield "refused", each
        elif not each.has_paragraph_first:
            yield "another paragraph first", each
        elif not each.has_answer:
            yield "answer not in text", each


def answers(articles):
    asked = ask_all(articles, step=1)
    return scores(asked), list(misses_of(asked))


def refusals(articles):
    asked = ask_all(articles, step=2)
    stored = {paragraph["context"] for article in articles for paragraph in article["paragraphs"][::2]}
    kept = [each for each in asked if each.paragraph in stored]
    gone = [each for each in asked if each.paragraph not in stored]
    answered = [each for each in gone if not each.is_refused]
    without = {
        "questions": len(gone),
        "refused": share(each.is_refused for each in gone),
        "answered_with_a_caveat": sum(bool(each.result["data"]["ignored"]) for each in answered),
        "answered_with_the_answer_in_text": sum(each.has_answer for each in answered),
    }
    misses = [*(("not refused", each) for each in answered), *misses_of(kept)]
    return {"without_their_paragraph": without, "with_their_paragraph": scores(kept)}, misses


def search_time(articles, documents, folder):
    encoder, chance = get_encoder(), random.Random(0)
    sentences = [each for article in articles for part in article["paragraphs"] for each in part["context"].split(". ")]

    def add(connection, id):
        row = dict.fromkeys(("id", "name", "title", "url", "content_hash"), id)
        connection.execute(knowledge.documents.insert().values(**row, owner="local", encoder=encoder.name))
        vectors = np.random.default_rng(chance.getrandbits(32)).normal(size=(50, encoder.dimensions)).astype("<f4")
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        rows = [
            {"document_id": id, "position": n, "text": ". ".join(chance.sample(sentences, 5)), "embedding": v.tobytes()}
            for n, v in enumerate(vectors)
        ]
        connection.execute(knowledge.passages.insert(), rows)

    store = Store(f"sqlite:///{folder}/search.db")
    knowledge.documents.metadata.create_all(store.engine)
    for number in range(documents):
        store.write(add, f"d{number}")
    index, times = DocumentIndex(store), []
    for question, _, _ in questions_of(articles)[:201]:
        started = time.perf_counter()
        index.search("local", question, 8)
        times.append(1000 * (time.perf_counter() - started))
    store.close()
    median, p95 = np.percentile(times[1:], [50, 95]).round(1)
    return {"passages": documents * 50, "first_ms": round(times[0]), "median_ms": median, "p95_ms": p95}


def extraction(folder, limit):
    def runs(text):
        words = re.findall(r"\w+", text)
        return Counter(zip(words, words[1:], words[2:], words[3:], strict=False))

    precisions, recalls = [], []
    for name, page in list(json.loads((folder / "expected.json").read_bytes()).items())[:limit]:
        got, wanted = runs(extract((folder / name).read_bytes(), name).text), runs(page["articleBody"])
        precisions.append((got & wanted).total() / max(got.total(), 1))
        recalls.append((got & wanted).total() / wanted.total())
    f1 = statistics.harmonic_mean([statistics.mean(precisions), statistics.mean(recalls)])
    return {"pages": len(recalls), "f1": round(f1, 3)}


def list_misses(part, misses):
    for fault, each in misses:
        miss = {"part": part, "fault": fault, "question": each.question, "expected": each.answer}
        print(json.dumps(miss | {"got": each.result["text"]}, ensure_ascii=False), file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--xquad", type=Path, required=True)
    parser.add_argument("--pages", type=lambda path: Path(path).resolve(), help="needed for the extraction")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--misses", action="store_true", help="list the wrong answers on standard error")
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    if "extraction" in options.only and not options.pages:
        parser.error("give --pages, or leave the extraction out with --only")
    articles = json.loads(options.xquad.read_bytes())["data"][-1 if options.small else 0 :]
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith("COVEY_") and name != "COVEY_ENCODER"]:
            del os.environ[name]
        os.environ.update(COVEY_HOME=home, COVEY_OFFLINE="1", COVEY_AGENTS="research")
        os.chdir(home)  # Away from any .env or covey.toml that names a real fleet.
        figures = {}
        for part, measure in {"answers": answers, "refusals": refusals}.items():
            if part in options.only:
                figures[part], misses = measure(articles)
                if options.misses:
                    list_misses(part, misses)
        if "search" in options.only:
            figures["search"] = search_time(articles, 10 if options.small else 1000, home)
        if "extraction" in options.only:
            figures["extraction"] = extraction(options.pages, 2 if options.small else None)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
