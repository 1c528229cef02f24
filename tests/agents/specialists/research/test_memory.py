from covey_store.knowledge import documents, memories


def test_research_is_recalled_by_meaning_for_its_owner_until_it_is_deleted(bench, store):
    text = "The marsh survey counted 212 herons at dawn, twice as many as last spring."
    documents.save_document(store, "local", "survey.txt", text)
    assert bench.run("research", "How many herons did the marsh survey count?")[0].result.citations

    recalled = bench.run("research", "What did we find about heron numbers in the wetland?")[0].result
    assert "212 herons" in recalled.text
    assert recalled.citations[0].title == "survey.txt"
    assert not bench.run("research", "What did we find about mortgage rates?")[0].result.data["found"]
    assert not bench.run("research", "What did we find about herons?", owner="other")[0].result.data["found"]
    assert store.write(memories.forget, "local", None) == 1
    assert not bench.run("research", "What did we find about herons?")[0].result.data["found"]


def test_it_in_a_follow_up_is_the_bird_of_the_last_answer(bench):
    bench.run("taxonomy", "Tell me about the kakapo", thread_id="t")
    assert "Kakapo" in bench.run("research", "Find recent news about it", thread_id="t")[0].result.data["query"]
