"""The installed hook, run by its path: `PYTHON -IS launch.py HOST`.

`-IS` skips site-packages, which most calls never need. Python compiles this file on every call,
so it stays short. With `status --prompt` in place of HOST, it prints a host's status line.
"""

import gc
import os
import sys


class SiteOnDemand:
    """Python asks this finder when an import has failed. It adds site-packages and retries."""

    @classmethod
    def find_spec(cls, name, path=None, target=None):  # type: ignore[no-untyped-def]
        import site
        from importlib.machinery import PathFinder

        sys.meta_path.remove(cls)
        site.main()
        return PathFinder.find_spec(name, path)


if __name__ == "__main__":
    gc.disable()  # This process lives too briefly to need it.
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))))
    sys.meta_path.append(SiteOnDemand)
    try:
        if sys.argv[1] == "status":
            from orchestrator.hosts.status_line import show

            status = show()
        else:
            from orchestrator.hosts.hook import main

            status = main(sys.argv[1])
    except Exception as error:
        sys.stderr.write(
            f"Modegate's hook cannot start ({error!r}). A person can reinstall Modegate and run "
            "`modegate init`, or remove the hook with `modegate uninstall`.\n"
        )
        # Status 2 refuses. Only a call is refused: refusing a prompt would lock the person out,
        # and refusing a stop would keep the agent going for ever.
        status = 2 if b'"tool_name"' in sys.stdin.buffer.read() else 1
        try:
            from orchestrator.log import internal_error

            internal_error(error)
        except Exception:  # The log may be as broken as the hook.
            pass
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # The store is closed, and Python's own clean-up would only take time.
