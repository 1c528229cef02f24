"""The billing desk's tools, over a made-up ledger."""

import covey

INVOICES = {1001: {"amount": 20, "status": "paid"}, 1002: {"amount": 20, "status": "paid twice"}}


@covey.tool
def find_invoice(number: int) -> dict[str, object]:
    """An invoice's amount and status."""
    if number not in INVOICES:
        raise covey.ToolError(f"There is no invoice {number}.")
    return {"number": number, **INVOICES[number]}


@covey.tool(needs_approval=True)
def refund(number: int) -> str:
    """Pay an invoice back. An operator approves each refund."""
    return f"Refunded ${find_invoice(number)['amount']}."
