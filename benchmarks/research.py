"""Research on the direct engine: its answers, its search time and its text extraction.

    python benchmarks/research.py --xquad xquad.en.json --pages FOLDER [--small]

Answers. Each of XQuAD's English articles (Artetxe, Ruder and Yogatama, 2019; CC BY-SA 4.0) is added as one document to
a temporary offline fleet, and every question is asked through it. The first citation is right if its quote lies in the
question's own paragraph. The answer is in the text if the text holds the expected answer, in any letter case. "Nothing
relevant" counts as wrong for both.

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
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np

from covey.connection import connect
from covey_store.database import Store
from covey_store.knowledge.search import DocumentIndex
from covey_store.tables import knowledge
from covey_toolkit.text.embeddings import get_encoder
from covey_toolkit.text.extraction import extract


def questions_of(articles):
    return [
        (each["question"], paragraph["context"], each["answers"][0]["text"])
        for article in articles
        for paragraph in article["paragraphs"]
        for each in paragraph["qas"]
    ]


def flat(text):
    return " ".join(text.casefold().split())


def answers(articles):
    with connect() as client, httpx.Client(base_url=client.url, timeout=120, trust_env=False) as http:
        for article in articles:
            title = article["title"].replace("_", " ")
            text = "\n\n".join(paragraph["context"] for paragraph in article["paragraphs"])
            http.put("/v1/documents", params={"name": title}, content=text).raise_for_status()

        def ask(question):
            body = {"input": question, "specialist": "research", "engine": "direct"}
            return http.post("/v1/tasks?wait=60", json=body).raise_for_status().json()["result"]

        questions = questions_of(articles)
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(ask, [question for question, _, _ in questions]))
    first = found = 0
    for (_, paragraph, answer), result in zip(questions, results, strict=True):
        if result["citations"]:
            first += flat(result["citations"][0]["quote"]) in flat(paragraph)
            found += flat(answer) in flat(result["text"])
    return {
        "questions": len(questions),
        "right_paragraph_first": round(first / len(questions), 4),
        "answer_in_text": round(found / len(questions), 4),
        "said_nothing_relevant": sum(not result["citations"] for result in results),
        "median_answer_words": statistics.median(len(result["text"].split()) for result in results),
    }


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


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--xquad", type=Path, required=True)
    parser.add_argument("--pages", type=Path, required=True)
    parser.add_argument("--small", action="store_true", help="only check that it runs")
    options = parser.parse_args()
    articles = json.loads(options.xquad.read_bytes())["data"][-1 if options.small else 0 :]
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith("COVEY_") and name != "COVEY_ENCODER"]:
            del os.environ[name]
        os.environ.update(COVEY_HOME=home, COVEY_OFFLINE="1", COVEY_AGENTS="research")
        options.pages = options.pages.resolve()
        os.chdir(home)  # Away from any .env or covey.toml that names a real fleet.
        figures = {
            "answers": answers(articles),
            "search": search_time(articles, 10 if options.small else 1000, home),
            "extraction": extraction(options.pages, 2 if options.small else None),
        }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
