"""The paths that are protected or secret in every project. Add one by adding a line."""

# Matched at any depth: a host also reads its settings from a subfolder or the home folder.
PROTECTED = (
    ".modegate",
    ".config/modegate",
    ".git",
    ".gitconfig",
    ".config/git",
    ".mcp.json",
    ".amplifier/modes",
    ".amplifier/settings.yaml",
    ".amplifier/settings.local.yaml",
    ".claude.json",
    ".claude/agents",
    ".claude/commands",
    ".claude/hooks",
    ".claude/plugins",
    ".claude/scheduled_tasks.json",
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/rules",
    ".gemini/.env",
    ".gemini/commands",
    ".gemini/extensions",
    ".gemini/settings.json",
    ".gemini/trustedFolders.json",
    ".opencode",
    ".config/opencode",
    "opencode.json",
    "opencode.jsonc",
    ".pi",
)
PROTECTED_SYSTEM = (
    "/etc/claude-code",
    "/etc/codex",
    "/etc/gemini-cli",
    "/etc/gitconfig",
    "/etc/opencode",
)
# Environment variables that relocate a host's settings, and the files that the host reads there.
MOVED_SETTINGS = {
    "CLAUDE_CONFIG_DIR": ("settings.json", ".claude.json", "plugins"),
    "CODEX_HOME": ("config.toml", "hooks.json"),
    "GEMINI_CLI_HOME": (".gemini/settings.json", ".gemini/trustedFolders.json"),
    "OPENCODE_CONFIG_DIR": (".",),
    "PI_CODING_AGENT_DIR": (".",),
}

SECRET_NAMES = frozenset(
    {
        ".envrc",
        ".git-credentials",
        ".htpasswd",
        ".my.cnf",
        ".netrc",
        ".pgpass",
        ".pypirc",
        ".vault-token",
        "_netrc",
        "credentials.json",
        "id_dsa",
        "id_ecdsa",
        "id_ecdsa_sk",
        "id_ed25519",
        "id_ed25519_sk",
        "id_rsa",
    }
)
SECRET_ENDINGS = (".env", ".jks", ".kdbx", ".key", ".keystore", ".p12", ".pem", ".pfx", ".ppk")
# Words that show a file with a secret-looking name to be a template or a public key.
HARMLESS_WORDS = frozenset({"dist", "example", "pub", "public", "sample", "template"})
CERTIFICATES = frozenset({"ca.pem", "cacert.pem", "cert.pem", "chain.pem", "fullchain.pem"})
SECRET_STORES = (
    ".aws/credentials",
    ".aws/sso",
    ".azure",
    ".cargo/credentials.toml",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".docker/config.json",
    ".gemini/oauth_creds.json",
    ".gnupg",
    ".kube/config",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    ".password-store",
    ".pi/agent/auth.json",
    ".ssh",
    "etc/shadow",
)
