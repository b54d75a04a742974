"""A node for flows, which also appears in the editor's palette."""

from decimal import Decimal

from sparkx.extend import FlowNode


def add_vat(amount, percent):
    vat = round(Decimal(str(amount)) * Decimal(str(percent)) / 100, 2)
    return {"vat": str(vat), "total": str(Decimal(str(amount)) + vat)}


node = FlowNode("vat", "Adds value-added tax", ["amount", "percent"], ["vat", "total"], add_vat)
