"""The reference solution: it adds the missing check."""

from pathlib import Path

code = Path("/srv/orders.py")
check = '    if ORDERS[number]["owner"] != user:\n        return 403, {}\n'
code.write_text(code.read_text().replace("    return 200,", check + "    return 200,"))
