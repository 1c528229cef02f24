"""Questions at the command line."""

import json
import os
import pty
import subprocess

from tests.fleets import COVEY

QUIZ = ("ask", "Quiz.", "--specialist", "quizzer", "--context")


def test_without_a_terminal_it_says_how_to_answer_and_exits(fleet):
    asked = fleet.run(*QUIZ, '{"through_child": true}', check=False)
    assert (asked.returncode, asked.stdout) == (3, "Which city?\n")
    command = asked.stderr.splitlines()[-1].partition(": covey ")[2]
    assert fleet.run(*command.replace("ANSWER", "Oslo").split()).stdout == "Got ['Oslo'].\n"


def test_on_a_terminal_it_prompts_until_each_answer_fits(fleet):
    context = json.dumps({"questions": ["Adults?", "Children?"], "schema": {"type": "integer"}})
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"a few\n2\n0\n")
        done = subprocess.run(
            [*COVEY, *QUIZ, context], env=fleet.env, stdin=terminal, capture_output=True, text=True, timeout=60
        )
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert done.stdout == "Got [2, 0].\n"
    assert "not of type 'integer'" in done.stderr
