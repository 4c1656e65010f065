description: Raise the version in the file VERSION, write the notes, and publish once they are approved
inputs:
  bump: {enum: [patch, minor, major], default: patch}
  dry_run: {type: boolean, default: false}
require: [approval]
steps:
  version:
    env: {BUMP: "{{ inputs.bump }}"}
    run: |
      IFS=. read -r major minor patch < VERSION
      case "$BUMP" in
        major) echo "$((major + 1)).0.0" ;;
        minor) echo "$major.$((minor + 1)).0" ;;
        patch) echo "$major.$minor.$((patch + 1))" ;;
      esac | tee VERSION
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
