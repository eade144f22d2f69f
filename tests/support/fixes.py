"""What a scripted agent does to mend the cart."""

from support.model_server import Say, agent, call, reply
from support.repos import EMPTY_CART_TEST

GUARD = {
    "path": "cart.py",
    "old": "    return total(",
    "new": "    if not prices:\n        return 0\n    return total(",
}
EDITS = Say(calls=[("edit_file", GUARD), ("write_file", {"path": "tests/test_empty.py", "content": EMPTY_CART_TEST})])
DELIVER = call("deliver_fix", title="Guard the empty cart", body="It divided by zero.")
MENDS = agent(EDITS, DELIVER, reply("The guard was missing at `cart.py:6`."))


def adds(path, content="x = 1\n", title="Add a file", body="More."):
    return agent(call("write_file", path=path, content=content), call("deliver_fix", title=title, body=body), reply())
