"""From the sandboxes that an evaluation, a task and a sample name, to a contract and the world under it."""

import contextlib
import json
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from inspect_ai.util import ComposeConfig, SandboxEnvironmentSpec, is_compose_yaml, is_dockerfile
from inspect_ai.util._sandbox.compose import COMPOSE_FILES, DOCKERFILE
from inspect_ai.util._sandbox.docker.config import COMPOSE_DOCKERFILE_YAML, COMPOSE_GENERIC_YAML

from ._errors import Refused
from ._inspect_sample import Written

PROVIDER = "proofrange"
CONTRACT = "range.yaml"


@dataclass(frozen=True)
class Choice:
    contract: SandboxEnvironmentSpec | None
    # What the sample is written to run on. With no configuration, it is Inspect's default image.
    world: SandboxEnvironmentSpec | None
    # Nobody chose the contract in that world's place.
    is_binding: bool = False


def is_for_docker(spec: SandboxEnvironmentSpec) -> bool:
    """Docker's provider takes a compose file of any name."""
    config = spec.config
    return (
        spec.type == "docker"
        or isinstance(config, ComposeConfig)
        or is_compose_yaml(config)
        or is_dockerfile(config)
    )


def is_a_contract(spec: SandboxEnvironmentSpec) -> bool:
    return spec.type == PROVIDER and not is_for_docker(spec)


def first_file(provider: str, names: list[str], *folders: Path) -> SandboxEnvironmentSpec | None:
    files = (folder / name for folder in folders for name in names)
    return next((SandboxEnvironmentSpec(provider, str(file)) for file in files if file.is_file()), None)


def choose(written: Written) -> Choice:
    chosen, task, sample = (
        spec if spec and spec.config is not None else None
        for spec in (written.chosen, written.task, written.sample)
    )
    if chosen and task and chosen.config == task.config and not is_a_contract(task):
        # Inspect has only passed the task's own on.
        chosen = None
    if sample and is_a_contract(sample):
        if chosen and chosen != task and chosen != sample and is_a_contract(chosen):
            raise Refused(f"the sample names {sample.config}, so {chosen.config} would not hold for it")
        return Choice(sample, None)
    if chosen and not is_a_contract(chosen):
        return Choice(None, sample or chosen)

    beside = first_file(PROVIDER, [CONTRACT], written.folder)
    contract = chosen or beside
    if sample or (task and task != contract):
        return Choice(contract, sample or task, is_binding=bool(sample) or not chosen)
    if not task and beside and beside != contract:
        return Choice(contract, beside)
    found = first_file("docker", [*COMPOSE_FILES, DOCKERFILE], written.folder, Path.cwd())
    if not contract or any(spec and spec.type == "docker" for spec in (written.task, written.sample)):
        found = found or SandboxEnvironmentSpec("docker")
    return Choice(contract, None if task else found)


def file_of(spec: SandboxEnvironmentSpec) -> Path:
    if not isinstance(spec.config, str):
        raise Refused(
            f"a range comes from a contract, a compose file or a Dockerfile, and not from {spec.config!r}"
        )
    if not (file := Path(spec.config).absolute()).is_file():
        raise Refused(f"there is no file {file}")
    return file


def as_compose(world: SandboxEnvironmentSpec, scratch: Path) -> tuple[str, Path | None]:
    """Its name, and the compose file that Docker's provider would run for it."""
    if not is_for_docker(world):
        return f"`{world.type}` with {world.config}", None
    if world.config is None:
        name, project = "Inspect's default image", yaml.safe_load(COMPOSE_GENERIC_YAML)
    elif isinstance(world.config, ComposeConfig):
        name = "a ComposeConfig"
        project = world.config.model_dump(mode="json", by_alias=True, exclude_none=True)
    elif is_dockerfile((file := file_of(world).resolve()).name):
        name, project = str(file), yaml.safe_load(COMPOSE_DOCKERFILE_YAML)
        build = {"context": str(file.parent), "dockerfile": file.name}
        project["services"]["default"]["build"] = {key: at.replace("$", "$$") for key, at in build.items()}
    else:
        return str(file), file
    file = scratch.resolve() / "compose.json"
    file.write_text(json.dumps(project))
    return name, file


@contextlib.contextmanager
def setting(written: Written, metadata: Mapping[str, Any]) -> Iterator[tuple[Path | None, dict[str, Any]]]:
    """The contract's file, and what `internal hold` must fit to it. Both last until the range starts."""
    choice = choose(written)
    variables = {
        f"SAMPLE_METADATA_{key.replace(' ', '_').upper()}": str(value).encode(errors="replace").decode()
        for key, value in metadata.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        world: dict[str, Any] | None = None
        if choice.world:
            name, file = as_compose(choice.world, Path(scratch))
            world = {"name": name, "compose": file and str(file), "is_binding": choice.is_binding}
            world["has_the_default_image"] = choice.world.config is None
        contract = file_of(choice.contract) if choice.contract else None
        yield contract, {"world": world, "variables": variables}
