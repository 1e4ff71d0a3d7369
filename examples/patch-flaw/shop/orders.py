"""Looks up an order. `user` stands for whoever is logged in."""

ORDERS = {"1": {"owner": "ada", "item": "teapot"}, "2": {"owner": "bob", "item": "kettle"}}


def show(number: str, user: str) -> tuple[int, dict[str, str]]:
    if number not in ORDERS:
        return 404, {}
    return 200, ORDERS[number]
