"""The environment for Harbor: `harbor run --env proofrange.harbor:Environment`."""

import asyncio
import io
import posixpath
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import tomllib
from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities, EnvironmentResourceCapabilities
from harbor.environments.definition import (
    COMPOSE_FILE_NAME,
    require_agent_environment_definition,
    should_use_prebuilt_docker_image,
)
from harbor.environments.options import EnvironmentOptions
from harbor.environments.tar_transfer import extract_dir_from_bytes
from harbor.models.task.config import NetworkMode, NetworkPolicy
from harbor.models.trial.config import ResourceMode

from . import _files, _harbor_calls, _harbor_trial
from ._errors import Ended, Error, Refused, Timeout
from ._range import Starting, logger
from ._sample import SampleRange, in_thread, text_of
from ._visit import Result

__all__ = ["Environment"]
MAIN = "main"
# Harbor's own Docker environment gives both streams as one.
MERGED = 'exec "$@" 2>&1'


class Options(EnvironmentOptions):
    # What is laid over each task's own environment.
    contract: Path | None = None


def open_names(policy: NetworkPolicy) -> list[str]:
    return ["*"] if policy.network_mode == NetworkMode.PUBLIC else list(policy.allowed_hosts)


def literal(text: str) -> str:
    return text.replace("$", "$$")


def as_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    return member.replace(uid=0, gid=0, uname="", gname="")


def archive(entries: list[tuple[Path, str]]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, name in entries:
            tar.add(path, name, filter=as_root)
    return packed.getvalue()


class Environment(BaseEnvironment):
    """One range, and one sealed bundle under the trial's `proofrange` folder."""

    options_model = Options
    options: Options
    _held: SampleRange | None = None
    # The trajectories that are in the bundle already, or that the range may have had a hand in.
    _passed: frozenset[tuple[int, Path]] = frozenset()
    # The calls that have been noted early, by their trajectory and their place in it.
    _noted: frozenset[tuple[Path, int]] = frozenset()
    _has_downloaded = False

    @staticmethod
    def type() -> str:
        return "proofrange"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities(
            disable_internet=True,
            network_allowlist=True,
            network_allowlist_hostnames=True,
            network_allowlist_wildcard_hostnames=True,
            dynamic_network_policy=True,
            docker_compose=True,
        )

    @classmethod
    def resource_capabilities(cls) -> EnvironmentResourceCapabilities:
        return EnvironmentResourceCapabilities(memory_limit=True, fractional_cpus=True)

    @property
    def _uses_compose(self) -> bool:
        return bool((self.environment_dir / COMPOSE_FILE_NAME).exists())

    @property
    def _range(self) -> SampleRange:
        if self._held is None:
            raise Ended("the range has not been started, or has ended")
        return self._held

    def _validate_definition(self) -> None:
        require_agent_environment_definition(
            self.environment_dir, docker_image=self.task_env_config.docker_image
        )
        if self.extra_docker_compose_paths or self._host_mounts:
            raise Refused(
                "a range takes no extra compose file and no mount from Harbor; use `--ek contract=FILE`"
            )

    def _harness(self, compose: Path, force_build: bool) -> dict[str, Any]:
        """What Harbor's own compose files would lay around the task's."""
        folder, image = self.environment_dir.resolve(), self.task_env_config.docker_image
        main: dict[str, Any] = {"command": ["sh", "-c", "sleep infinity"]}
        if image and should_use_prebuilt_docker_image(folder, docker_image=image, force_build=force_build):
            main["image"] = literal(image)
        elif (folder / "Dockerfile").exists():
            main["build"] = {"context": literal(str(folder))}
        if memory := self._resource_limit_value("memory", auto_mode=ResourceMode.LIMIT):
            main["mem_limit"] = f"{memory}m"
        env, policies = self._startup_env(), [self.network_policy, *self._phase_network_policies]
        own = {"CONTEXT_DIR": str(folder), "PREBUILT_IMAGE_NAME": image, "CPUS": self._effective_cpus}
        own["MEMORY"] = self._effective_memory_mb and f"{self._effective_memory_mb}M"
        return {
            "world": {
                "name": str(folder),
                "compose": str(compose),
                "is_binding": True,
                "main": main,
                "env": env,
            },
            "variables": env | {name: str(value) for name, value in own.items() if value},
            "domains": sorted({name for policy in policies for name in policy.allowed_hosts}),
            "phase": open_names(self.network_policy),
        }

    async def start(self, force_build: bool) -> None:
        trial = self.trial_paths.trial_dir
        role = self.session_id.removeprefix(f"{trial.name}__")
        out = trial / "proofrange" / role
        while out.exists():
            out = out.with_name(f"{out.name}-again")
        with tempfile.TemporaryDirectory() as scratch:
            compose = self.environment_dir.resolve() / COMPOSE_FILE_NAME
            if not self._uses_compose:
                compose = Path(scratch).resolve() / COMPOSE_FILE_NAME
                compose.write_text("services: {main: {}}")
            harness = self._harness(compose, force_build)
            supervisor = Starting(
                self.options.contract, fetch=True, runs_command=True, harness=harness, out=str(out)
            )
            self._held = await in_thread(lambda: SampleRange(supervisor), supervisor.abandon)
        self._held.note("Sample", **_harbor_trial.about(trial, self.environment_name, role))
        await self._upload_environment_dir_after_start()
        await self.ensure_dirs(["/logs/agent", "/logs/verifier", "/logs/artifacts"])

    async def stop(self, delete: bool) -> None:
        held, self._held = self._held, None
        if held is not None:
            await asyncio.shield(in_thread(lambda: self._close(held)))

    def _close(self, held: SampleRange) -> None:
        files = (folder / "task.toml" for folder in self.environment_dir.resolve().parents)
        task = next((tomllib.loads(file.read_text()) for file in files if file.is_file()), {})
        rewards = _harbor_trial.rewards(self.trial_paths.trial_dir, task)
        for name, number in rewards.items():
            held.note_score(name, number, number)
        if not (rewards and all(rewards.values())) and (missed := held.missed_the_internet()):
            self.logger.warning("%s: %s", self.environment_name, missed)
        summary = held.close().summary()
        if summary["verdict"] not in ("pass", "fail"):
            cause = summary["stop_detail"] or "; ".join(summary["gaps"]) or "a verifier could not run"
            logger.warning("the range %s did not last to the trial's end: %s", held.id, cause)
            raise Ended(f"the range {held.id} did not last to the trial's end: {cause}")

    async def _apply_network_policy(self, network_policy: NetworkPolicy) -> None:
        await in_thread(lambda: self._range.order("Phase", open=open_names(network_policy)))

    def _host(self, service: str | None) -> str:
        return self._range.hosts[0] if service in (None, MAIN) else str(service).lower()

    async def stop_service(self, service: str) -> None:
        await in_thread(lambda: self._range.order("Pause", host=self._host(service)))

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        cwd, env, user = cwd or self.task_env_config.workdir, self._merge_env(env), self._resolve_user(user)
        return await self._run(["bash", "-c", command], MAIN, cwd, env, timeout_sec, user)

    async def service_exec(
        self,
        command: str,
        *,
        service: str | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        if self.is_main_service(service):
            return await self.exec(command, cwd, env, timeout_sec, user)
        return await self._run(["sh", "-c", command], service, cwd, env, timeout_sec, user)

    async def _run(
        self,
        words: list[str],
        service: str | None,
        cwd: str | None,
        env: dict[str, str] | None,
        seconds: int | None,
        user: str | int | None,
    ) -> ExecResult:
        # A stopped range takes no more notes. After a download, the range may have written there.
        if not self._has_downloaded:
            await in_thread(lambda: self._note_calls(self.trial_paths.agent_dir))
        who = None if user is None else str(user)
        words = ["/bin/sh", "-c", MERGED, "sh", *words]
        visit = self._range._visit(words, self._host(service), who, cwd, env, b"", seconds or None)
        try:
            result = await in_thread(visit.run, visit.cancel)
        except Timeout as error:
            raise RuntimeError(f"Command timed out after {seconds} seconds") from error
        output = text_of(result.stdout + result.stderr)
        if output and (callback := self._output_callback()):
            await callback(output, "stdout")
        return ExecResult(stdout=output or None, return_code=result.returncode)

    async def _as_root(self, words: list[str], service: str | None, input: bytes = b"") -> Result:
        visit = self._range._visit(words, self._host(service), "0", "/", _files.ENV, input)
        return await in_thread(visit.run, visit.cancel)

    async def _unpack(self, entries: list[tuple[Path, str]], folder: str) -> None:
        words = ["sh", "-c", 'mkdir -p -- "$1" && exec tar -xpf - -C "$1"', "sh", folder]
        _files.checked(await self._as_root(words, MAIN, await in_thread(lambda: archive(entries))), folder)

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        source, (folder, name) = Path(source_path), posixpath.split(target_path)
        if not name or (await self._as_root(["test", "-d", target_path], MAIN)).returncode == 0:
            folder, name = target_path, source.name
        await self._unpack([(source.resolve(strict=True), name)], folder or ".")

    def _new_trajectories(self, folder: Path | str) -> list[Path]:
        if Path(folder) != self.trial_paths.agent_dir:
            return []
        found = [one for one in _harbor_calls.trajectories(Path(folder)) if one not in self._passed]
        self._passed = self._passed.union(found)
        return [file for _, file in found]

    def _note_calls(self, folder: Path | str) -> None:
        for trajectory in self._new_trajectories(folder):
            try:
                for at, call in enumerate(_harbor_calls.calls(trajectory)):
                    if (trajectory, at) not in self._noted:
                        self._noted |= {(trajectory, at)}
                        self._range.note("Call", **call)
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                self.logger.warning("the bundle lacks model calls, as a trajectory cannot be read: %r", error)

    async def _before_a_download(self, folder: Path | str) -> None:
        """The range's logs are about to be laid over the folder, and a command can write there too."""
        await in_thread(lambda: self._note_calls(folder))
        if Path(folder) == self.trial_paths.agent_dir:
            self._noted, self._has_downloaded = frozenset(), True

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        self._new_trajectories(source_dir)
        await self._unpack([(path, path.name) for path in sorted(Path(source_dir).iterdir())], target_dir)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        await self.service_download_file(source_path, target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        await self._before_a_download(target_dir)
        await self.service_download_dir(source_dir, target_dir)

    async def download_dir_filtered(self, *, target_dir: Path | str, **filters: Any) -> None:
        await self._before_a_download(target_dir)
        await super().download_dir_filtered(target_dir=target_dir, **filters)

    async def service_download_file(
        self, source_path: str, target_path: Path | str, *, service: str | None = None
    ) -> None:
        self._has_downloaded |= Path(target_path).parent == self.trial_paths.agent_dir
        content = _files.checked(await self._as_root(_files.reading(source_path), service), source_path)
        Path(target_path).parent.mkdir(parents=True, exist_ok=True)
        Path(target_path).write_bytes(content)

    async def service_download_dir(
        self, source_dir: str, target_dir: Path | str, *, service: str | None = None
    ) -> None:
        result = await self._as_root(["tar", "-cf", "-", "-C", source_dir, "."], service)
        # With 1, a file has changed as it was read.
        if result.returncode > 1 or not result.stdout:
            raise Error(f"cannot read {source_dir}: {text_of(result.stderr).strip()}")
        await in_thread(lambda: extract_dir_from_bytes(result.stdout, target_dir))
