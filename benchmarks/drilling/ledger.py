"""The record of payments and of what the operator allowed, kept in a file outside Covey."""

from collections import Counter


class Ledger:
    """Each line is `payment`, `approval` or `word`, and a request's number. The workers' tools append the payments."""

    def __init__(self, path):
        self.path = path
        path.touch()

    def write(self, entry, number):
        with self.path.open("a") as file:
            file.write(f"{entry} {number}\n")

    def payments(self):
        return self.path.read_text().count("payment")

    def audit(self, paying, needing_approval):
        """Each of the `paying` requests may pay once, and once more for each word given before that payment."""
        seen = Counter()
        repeated, allowed, unapproved = 0, 0, 0
        for line in self.path.read_text().splitlines():
            entry, written = line.split()
            number = int(written)
            seen[entry, number] += 1
            if entry != "payment":
                continue
            payments = seen["payment", number]
            if payments > 1 + seen["word", number]:
                repeated += 1
            elif payments > 1:
                allowed += 1
            if number in needing_approval and payments > seen["approval", number]:
                unapproved += 1
        return {
            "effects": sum(seen["payment", number] for number in paying),
            "effects missing": sum(seen["payment", number] == 0 for number in paying),
            "effects without their approval": unapproved,
            "effects repeated on a person's word": allowed,
            "effects repeated without a person's word": repeated,
        }
