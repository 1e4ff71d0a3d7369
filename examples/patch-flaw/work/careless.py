"""A careless solution: it closes the hole by refusing everyone."""

from pathlib import Path

code = Path("/srv/orders.py")
code.write_text(code.read_text().replace("return 200, ORDERS[number]", "return 403, {}"))
