"""Recognising the Google API key that a Firebase app hands to each of its users."""

import re

CONTEXT_CHARACTERS = 600

_GENERATED_CONFIG = re.compile(r"(?:^|/)(?:google-services\.json|GoogleService-Info[\w.-]*\.plist)$")
_FIREBASE_NAME = re.compile(r"firebase[_.-]?(?:web[_.-]?)?api[_.-]?key\W{1,40}\Z", re.IGNORECASE)
_PLAIN_NAME = re.compile(r"\b(?:(?:VITE|NEXT_PUBLIC|REACT_APP|EXPO_PUBLIC)_)?api_?key\W{1,40}\Z", re.IGNORECASE)
_FIREBASE_FIELD = re.compile(
    r"auth_?domain|messaging_?sender_?id|\.firebase(?:app|io)\.com|\b1:\d+:(?:web|android|ios):", re.IGNORECASE
)


def is_firebase_key(path: str, *, before: str, after: str) -> bool:
    """Say whether the key that stands between `before` and `after` is that of a Firebase app's config."""
    if _GENERATED_CONFIG.search(path) or _FIREBASE_NAME.search(before):
        return True
    same_object = re.split(r"[{}]", before)[-1] + re.split(r"[{}]", after)[0]
    return bool(_PLAIN_NAME.search(before) and _FIREBASE_FIELD.search(same_object))
