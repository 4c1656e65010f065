description: Raise the version in the file VERSION, write the notes, and publish once they are approved
inputs:
  bump: {enum: [patch, minor, major], default: patch}
  dry_run: {type: boolean, default: false}
require: [approval]
steps:
  version:
    env: {BUMP: "{{ inputs.bump }}"}
    run: |
      next=$(awk -F. -v bump="$BUMP" '
        bump == "major" { print $1 + 1 ".0.0" }
        bump == "minor" { print $1 "." $2 + 1 ".0" }
        bump == "patch" { print $1 "." $2 "." $3 + 1 }' VERSION)
      echo "$next" | tee VERSION
  notes:
    mode: drafting
    needs: [version]
    prompt: Add version {{ steps.version.output }} to CHANGELOG.md, from the commits since the last tag.
    gates: [approval]
    on_reject: abort
  publish:
    needs: [notes]
    when: not inputs.dry_run
    env: {VERSION: "{{ steps.version.output }}"}
    run: |  # in an order that lets it run again if the push fails
      git add VERSION CHANGELOG.md
      git diff --cached --quiet || git commit -m "Release $VERSION"
      git push --atomic origin HEAD "HEAD:refs/tags/v$VERSION"
      git tag "v$VERSION"
