"""Calling a model's tools."""

from support.model_server import Say, agent


def use(bench, name, **arguments):
    tool = next(tool for tool in bench.tools() if tool.name == name)
    return tool.run(tool.arguments(**arguments))


def tool_results(run, repo, model, *calls):
    model.script("reply", agent(Say(calls=list(calls)), Say("Done.")))
    assert run("ask", "-C", repo.path, "What is here?").code == 0
    return model.heard[-1].results
