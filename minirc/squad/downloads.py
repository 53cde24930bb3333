"""Where SQuAD and GloVe are published, and their hashes."""

from pathlib import Path

from minirc.files.cache import Download, cache_folder, fetch

DOWNLOADS = {
    "train": Download(
        "train-v1.1.json",
        {
            "https://rajpurkar.github.io/SQuAD-explorer/dataset/train-v1.1.json": (
                "3527663986b8295af4f7fcdff1ba1ff3f72d07d61a20f487cb238a6ef92fd955"
            ),
        },
    ),
    "dev": Download(
        "dev-v1.1.json",
        {
            "https://rajpurkar.github.io/SQuAD-explorer/dataset/dev-v1.1.json": (
                "95aa6a52d5d6a735563366753ca50492a658031da74f301ac5238b03966972c9"
            ),
        },
    ),
    "glove": Download(
        "glove.6B.zip",
        {
            "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip": (
                "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837"
            ),
            "https://nlp.stanford.edu/data/glove.6B.zip": (
                "617afb2fe6cbd085c235baf7a465b96f4112bd7f7ccb2b2cbd649fed9cbcf2fb"
            ),
        },
    ),
}


def cached(name: str) -> Path | None:
    """Where "train", "dev" or "glove" lies, or None if it has not been downloaded."""
    path = cache_folder() / DOWNLOADS[name].filename
    return path if path.is_file() else None


def download(name: str) -> Path:
    """Fetch "train", "dev" or "glove", unless a sound copy is in the cache already."""
    return fetch(DOWNLOADS[name])
