"""`olsaudit check`: many specs, as a gate for CI. An unchanged rerun loads no numerical library."""

import argparse

from tqdm import tqdm

from olsaudit.check import cache, outputs, runners
from olsaudit.check.baseline import compare, load_summary
from olsaudit.check.job import Job
from olsaudit.check.project import Project
from olsaudit.check.records import SpecRecord, Summary
from olsaudit.files import write_files


def check(options: argparse.Namespace) -> int:
    project = Project.of(options)
    earlier = load_summary(project.baseline) if project.baseline else None
    keys = cache.Keys(project, options.no_ignores)
    records: dict[str, SpecRecord] = {}
    jobs = []
    for name, path in project.specs.items():
        job = Job(
            name,
            path,
            project.out,
            project.formats,
            project.templates,
            options.no_ignores,
            keys.of(name, path),
        )
        if not options.no_cache and (record := cache.lookup(job.folder, job.key)):
            records[name] = record
        else:
            jobs.append(job)
    reused = len(records)
    finished = (
        runners.on_dask(jobs, options.scheduler)
        if options.scheduler
        else runners.locally(jobs, project.jobs)
    )
    private = {}
    for record, detail in tqdm(
        finished, total=len(jobs), unit="spec", leave=False, disable=None if jobs else True
    ):
        records[record.path], private[record.path] = record, detail
    summary = Summary.of(list(records.values()), project.fail_on)
    if earlier:
        compare(summary, earlier)
    write_files(project.out, outputs.render(summary, project.templates))
    outputs.print_summary(summary, private, reused, project.out)
    return summary.exit_code
