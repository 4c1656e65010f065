"""The sample project's test runner: `run_tests.py junit|lcov REPORT`.

It starts thousands of times an hour, so it imports next to nothing. $OUTSIDE is a folder beside the
repository, where it logs what it saw and finds what is to happen while it runs.
"""

import os
import sys

OUTSIDE = os.environ["OUTSIDE"]
SIGKILL = 9


def results():
    """The file, title and failure of each test. A file that does not load has no title."""
    for name in sorted(os.listdir("tests")):
        path, names = f"tests/{name}", {}
        if not (name.startswith("test_") and name.endswith(".py")):
            continue
        if problem := failure(exec, compiled(path), names):
            yield path, "", problem
            continue
        for title, test in list(names.items()):
            if title.startswith("test_"):
                suffix = f"[{os.urandom(16).hex()}]" if names.get("RANDOM_IDS") else ""
                yield path, title + suffix, failure(test)


def compiled(path):
    with open(path) as file:
        return compile(file.read(), path, "exec")


def failure(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""


def junit(cases):
    yield "<testsuite>"
    for path, title, problem in cases:
        module = path.removesuffix(".py").replace("/", ".")
        problem = problem.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;")
        if not title:
            body = f'<error message="collection failure">{problem}</error>'
            yield f'<testcase classname="" name="{module}">{body}</testcase>'
            continue
        body = problem and f'<failure message="{problem}">at {os.getcwd()}/{path}:1:1</failure>'
        # The twins are reported as Node 20 reports every test: by title, with no file.
        group = "test" if title == "test_works" else module
        yield f'<testcase classname="{group}" name="{title}">{body}</testcase>'
    yield "</testsuite>"


def lcov(ran):
    for folder, _, names in os.walk("shop"):
        for path in (f"{folder}/{name}" for name in names if name.endswith(".py")):
            yield f"SF:{path}"
            for line in sorted(set(lines_of(compiled(path)))):
                yield f"DA:{line},{int((os.path.abspath(path), line) in ran)}"
            yield "end_of_record"


def lines_of(code):
    yield from (line for _, _, line in code.co_lines() if line)
    for constant in code.co_consts:
        if hasattr(constant, "co_lines"):
            yield from lines_of(constant)


def order(name):
    """Takes what the journey left for the next run of the suite."""
    if not os.path.exists(path := f"{OUTSIDE}/{name}"):
        return ""
    with open(path) as file:
        os.remove(path)
        return file.read()


def main(kind, report):
    ran = set()

    def trace(frame, event, argument):
        ran.add((frame.f_code.co_filename, frame.f_lineno))
        return trace

    sys.path.insert(0, os.getcwd())
    sys.settrace(trace if kind == "lcov" else None)
    cases = list(results())
    sys.settrace(None)
    with open(report, "w") as file:
        file.write("\n".join(lcov(ran) if kind == "lcov" else junit(cases)) + "\n")
    if kind == "junit":
        with open(f"{OUTSIDE}/log", "a") as file:
            file.write(f"{cases!r}\n")
    if meanwhile := order("meanwhile"):
        path, _, text = meanwhile.partition("\n")
        with open(path, "w") as file:
            file.write(text)
    if mover := order("kill"):
        os.kill(int(mover), SIGKILL)
    return any(problem for _, _, problem in cases)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
