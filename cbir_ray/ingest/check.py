"""Finding damaged index files and changed slides, and rebuilding what they spoil."""

import shutil
from pathlib import Path

from cbir_ray.atlas import store as atlas_store
from cbir_ray.backend.archive import Archive
from cbir_ray.backend.batch import Progress, failure
from cbir_ray.catalog.records import SlideRecord
from cbir_ray.encoders.spec import Recipe
from cbir_ray.errors import DamagedError
from cbir_ray.index import locks
from cbir_ray.index.files import IndexFiles, new_name
from cbir_ray.index.packed import verify
from cbir_ray.index.reader import IndexReader
from cbir_ray.ingest import indexer
from cbir_ray.ingest.coding import write_codes_of
from cbir_ray.ingest.library_encoder import damaged_networks, mend_encoder
from cbir_ray.ingest.plan import make_plan
from cbir_ray.models.check import CheckReport
from cbir_ray.models.slides import Indexing
from cbir_ray.slides import Source
from cbir_ray.threads import cores, in_order


def check(archive: Archive, progress: Progress) -> CheckReport:
    """Verify the whole library, and mend it. Labels are untouched."""
    archive.catalog.verify()
    with locks.writing(archive.files, archive.catalog):
        snapshot = archive.catalog.snapshot()
        names = {name for slide in snapshot.slides.values() for name in slide.index_files}
        atlases = {record.file: name for name, record in atlas_store.records(archive).items()}
        damaged = _damaged(archive.files, {*names, *atlases})
        if snapshot.spec and (networks := damaged_networks(archive, snapshot.spec)):
            mend_encoder(archive, snapshot.spec)
            damaged.update(networks)
        recoded = _recode(archive, damaged)

        snapshot = archive.catalog.snapshot()
        slides = snapshot.slides.values()
        lost = {slide.key for slide in slides if {slide.maps, slide.basis} & damaged}
        sources = [Source(Path(slide.path), slide.id) for slide in slides]
        plan = make_plan(snapshot, sources, Indexing(paths=[""]), again=lost)
        try:
            report = indexer.carry_out(archive, plan, None, progress)
            failures = report.failures
        except DamagedError as error:
            # Coding reads every slide's maps, and some could not be made again.
            failures = [*plan.failures, failure(archive.files.folder, error)]
        after = archive.catalog.snapshot().slides
    for file in sorted(damaged & atlases.keys()):
        lost_atlas = DamagedError(f"The atlas {atlases[file]!r} is damaged: build it again.")
        failures = [*failures, failure(archive.files.path(file), lost_atlas)]
    maps_before = {slide.maps for slide in slides}
    return CheckReport(
        damaged=sorted(damaged),
        rebuilt=[
            name
            for name, slide in after.items()
            if (slide.space or not slide.basis)
            and (name in recoded or slide.maps not in maps_before)
        ],
        failures=failures,
    )


def _damaged(files: IndexFiles, names: set[str]) -> set[str]:
    def is_damaged(name: str) -> bool:
        try:
            verify(files.path(name))
        except DamagedError:
            return True
        return False

    verdicts = in_order(is_damaged, names, cores())
    return {name for name, verdict in zip(names, verdicts, strict=True) if verdict}


def _recode(archive: Archive, damaged: set[str]) -> set[str]:
    """Mend what needs no slide, and return the ids. A lost space is left to be fitted afresh."""
    with locks.publishing(archive.files):
        snapshot, changed = archive.catalog.snapshot(), []
        for slide in snapshot.slides.values():
            if slide.space in damaged:
                changed.append(slide.model_copy(update={"space": None}))
            elif slide.index_files & damaged == {slide.codes}:
                changed.append(_coded_again(archive.files, snapshot.recipe(slide.profile), slide))
        if changed:
            archive.catalog.publish(changed)
    return {slide.id for slide in changed}


def _coded_again(files: IndexFiles, recipe: Recipe, slide: SlideRecord) -> SlideRecord:
    # Codes are named after their maps, and a running server reads each name only once.
    renamed = slide.model_copy(update={"maps": new_name("maps")})
    with files.path(slide.maps).open("rb") as maps, files.writing(renamed.maps) as copy:
        shutil.copyfileobj(maps, copy)
    write_codes_of(IndexReader(files), recipe, [renamed])
    return renamed
