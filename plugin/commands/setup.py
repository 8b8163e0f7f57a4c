"""Install index templates, the ingest pipeline, retention, the data view, dashboards and rules.

Run it before the first event, and again after an upgrade. It keeps your changes to rules and to
retention, and replaces the dashboards. It uses the credentials under `kibana` for Elasticsearch too.

examples:
  corrobot setup -c corrobot.yaml --dry-run
  corrobot setup -c corrobot.yaml --except-external-alerts
  corrobot setup --export elastic-files/
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

from corrobot.collectors.errors import InputError
from corrobot.terminal import printable, say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-c", "--config", metavar="FILE", type=Path, help="names the servers")
    add("--except-external-alerts", action="store_true", help="keep Elastic's External Alerts rule off ours")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--dry-run", action="store_true", help="say what would change, and change nothing")
    mode.add_argument("--export", metavar="DIR", type=Path, help="write files for a manual import instead")


def run(args: argparse.Namespace) -> int:
    if args.export:
        _export(args.config, args.export)
    elif args.config:
        _install(args.config, args.except_external_alerts, args.dry_run)
    else:
        raise InputError("give -c FILE to install, or --export DIR to write the files")
    return 0


def _export(path: Path | None, folder: Path) -> None:
    from corrobot.config import Config, load
    from corrobot.elastic.export import export

    config = load(path, unused=("robots", "output", "kibana")) if path else Config()
    server = config.output.elasticsearch
    space = config.kibana.space if config.kibana else "default"
    for written in export(folder, space, opensearch=bool(server and server.opensearch)):
        print(printable(str(written)))


def _install(path: Path, except_external_alerts: bool, dry_run: bool) -> None:
    from corrobot.elastic import rules
    from corrobot.elastic.access import load_for_people
    from corrobot.elastic.client import connect, found
    from corrobot.elastic.kibana import KibanaApi
    from corrobot.elastic.saved_objects import install_saved_objects
    from corrobot.elastic.templates import install_templates

    def tell(steps: Iterable[tuple[str, str]]) -> None:
        for verb, name in steps:
            print(printable(f"{'would ' * dry_run}{verb} {name}"), flush=True)

    config, server = load_for_people(path)
    with connect(server) as client:
        tell(install_templates(client, server.namespace, dry_run))
    if server.opensearch:
        say("Dashboards, rules and retention need Elasticsearch and Kibana, so none were installed.")
        return
    if config.kibana is None:
        say("The config has no `kibana`, so no dashboards or rules were installed.")
        return
    kibana, space = KibanaApi(config.kibana), config.kibana.space
    if found(kibana.request, "GET", f"/api/spaces/space/{space}") is None:
        raise InputError(
            f"{kibana.name} has no space `{space}`: create it, or mend `kibana.space` or `kibana.url`"
        )
    tell(install_saved_objects(kibana, space, dry_run))
    tell(rules.install_rules(kibana, dry_run))
    tell(rules.except_from_external_alerts(kibana, except_external_alerts, dry_run))
