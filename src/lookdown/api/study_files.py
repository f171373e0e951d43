"""Finding a study file, which may be one of the papers' that come with the package, and its data."""

from pathlib import Path

from lookdown.errors import LookdownError
from lookdown.runs.atomic import write_bytes
from lookdown.studies.schema import Study

PAPERS = Path(__file__).resolve().parents[1] / "papers"


def study_file(study: str | Path) -> Path:
    """A file of that name comes before a paper's study."""
    papers = {file.stem: file for file in sorted(PAPERS.glob("*.toml"))}
    if Path(study).is_file():
        return Path(study)
    if str(study) not in papers:
        raise LookdownError(
            f"There is no study file {study}. Check the path, or name one of: {', '.join(papers)}."
        )
    return papers[str(study)]


def copy_study(file: Path, copy: Path) -> Path:
    """Write a copy of a study file to edit. It never replaces a file."""
    if copy.exists():
        raise LookdownError(f"{copy} already exists. Give --copy-to the name of a new file.")
    write_bytes(copy, file.read_bytes())
    return copy


def check_data_is_there(study: Study, file: Path) -> None:
    """Raise if any of the study's data sets is missing, naming the flags that say where they are."""
    missing = {name: data.path for name, data in study.data.items() if data.path and not data.path.exists()}
    if missing:
        # A paper's study holds placeholders, and nobody keeps imagery inside the package.
        tried = {str(path): None for path in missing.values() if not path.resolve().is_relative_to(PAPERS)}
        where = f" at {' or '.join(tried)}" if tried else ""
        flags = " ".join(f"--path {name}=FOLDER" for name in missing)
        raise LookdownError(f"{file.name} cannot find its data{where}. Say where it is: {flags}")
