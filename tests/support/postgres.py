"""A private PostgreSQL server, in a temporary folder and on a socket of its own."""

import os
import shutil
import subprocess
import tempfile
from itertools import count
from pathlib import Path
from urllib.parse import quote

import psycopg

from tests.support.hosts.world import require


class Postgres:
    def __enter__(self):
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        require(found, "PostgreSQL is not installed: run .ci/install-services")
        self._bin = found[-1].parent
        self._names = count()
        self.folder = Path(tempfile.mkdtemp(prefix="modegate-pg-"))
        # The server refuses to run as root.
        self._user = "postgres" if os.geteuid() == 0 else None
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-D", "data", "-U", "owner", "-A", "trust", "-E", "UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)

    def start(self):
        # Recovery would flush every database first. Only the server crashes here, never the disk.
        options = f"-c fsync=off -c listen_addresses='' -k {self.folder}"
        self._run("pg_ctl", "start", "-D", "data", "-w", "-l", "log", "-o", options)

    def crash(self):
        """Stops at once, with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "-D", "data", "-w", "-m", "immediate")

    def url(self, database, role="owner"):
        return f"postgresql://{role}@/{database}?host={quote(str(self.folder))}"

    def new_database(self):
        name = f"team{next(self._names)}"
        sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return name

    def _run(self, program, *arguments):
        command = [self._bin / program, *arguments]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, capture_output=True)


def sql(url, statement, values=None):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values)
        return cursor.fetchall() if cursor.description else None
