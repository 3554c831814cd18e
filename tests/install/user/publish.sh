#!/bin/sh
# publish.sh SOURCE REPOSITORY: commits what a build needs of SOURCE, as it is now, to a new repository.
set -eu
git init -q -b main "$2"
tar -C "$1" -c --exclude=__pycache__ CMakeLists.txt LICENSE README.md \
    pyproject.toml cmake include python src tools | tar -C "$2" -x
git -C "$2" add .
git -C "$2" -c user.name=test -c user.email=test@example.invalid commit -qm "Publish the sources"
