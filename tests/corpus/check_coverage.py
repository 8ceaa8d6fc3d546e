"""No file of the corpus escapes the other checks, as one in a new folder or with a new ending could."""

from corpus import CORPUS, files


def test_every_file_has_a_check(request):
    checked = {item.callspec.params.get("path") for item in request.session.items if hasattr(item, "callspec")}
    inputs = {path for folder in CORPUS.iterdir() if folder.is_dir() for path in files(folder.name)}
    assert inputs and not sorted(inputs - checked)
