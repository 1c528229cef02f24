"""Adding a folder of documents, and asking one of them."""

import json

from tests.site import pdf


def test_a_folders_skipped_files_are_named_and_one_file_is_asked(fleet, tmp_path):
    folder = tmp_path / "notes"
    (folder / ".git").mkdir(parents=True)
    (folder / "quay.pdf").write_bytes(pdf("", "The quay crane lifts nine tonnes."))
    (folder / "yard.csv").write_text("Crane,Lifts\nYard crane,two tonnes\n")
    for name in ("slides.pptx", "~$quay.docx", ".git/config"):
        (folder / name).write_text("x")
    added = fleet.run("docs", "add", folder, "--json")
    report = json.loads(added.stdout)
    try:
        asked = fleet.run("ask", "What does the crane lift?", "--document", "quay.pdf", "--engine", "direct")
    finally:
        for document in report["documents"]:
            fleet.http.delete(f"/v1/documents/{document['id']}")
    assert [each["name"].rpartition("/")[2] for each in report["skipped"]] == [".git", "slides.pptx", "~$quay.docx"]
    assert "slides.pptx (not a kind of file that can be read)" in added.stderr
    assert "These pages hold no text, and may be scans: 1." in added.stderr
    assert asked.stdout.startswith("The quay crane lifts nine tonnes. [1]\n\n[1] quay.pdf, page 2 <file:")
    assert "two tonnes" not in asked.stdout
