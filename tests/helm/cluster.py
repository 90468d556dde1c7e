"""A real kube-apiserver over etcd, on loopback. It validates and stores; nothing runs pods."""

import json
import os
import secrets
import subprocess
from contextlib import contextmanager

import trustme
import yaml

from tests.helm.rendered import CHART, NAMESPACE, RELEASE, helm
from tests.support.programs import eventually, free_port, require, running


class Cluster:
    def __init__(self, folder):
        homes = {f"HELM_{kind}_HOME": str(folder) for kind in ("CACHE", "CONFIG", "DATA")}
        own = {"KUBECONFIG": str(folder / "kubeconfig"), "KUBECACHEDIR": str(folder / "cache")}
        self._env = {"PATH": os.environ["PATH"], **homes, **own}

    def try_kubectl(self, *arguments, stdin=None):
        command = [require("kubectl"), *map(str, arguments)]
        return subprocess.run(
            command, input=stdin, env=self._env, capture_output=True, text=True, timeout=60
        )

    def kubectl(self, *arguments, stdin=None):
        done = self.try_kubectl(*arguments, stdin=stdin)
        assert done.returncode == 0, done.stderr
        assert "Warning" not in done.stderr
        return done.stdout

    def create(self, *resources, options=()):
        stdin = yaml.safe_dump_all(resources)
        self.kubectl("create", "--validate=strict", *options, "--filename", "-", stdin=stdin)

    def get(self, kinds, *options):
        items = json.loads(self.kubectl("get", kinds, *options, "--output", "json"))["items"]
        return {f"{item['kind']}/{item['metadata']['name']}": item for item in items}

    def helm(self, action, values):
        """Server-side apply refuses any field that a resource's schema lacks."""
        done = helm(action, RELEASE, CHART, "--server-side=true", values=values, env=self._env)
        assert done.returncode == 0, done.stderr
        assert not done.stderr  # where the API server's warnings go

    def uninstall(self):
        command = [require("helm"), "uninstall", RELEASE, "--ignore-not-found"]
        subprocess.run(command, env=self._env, check=True, capture_output=True, timeout=60)


@contextmanager
def running_cluster(folder):
    store, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token, authority = free_port(), secrets.token_hex(), trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.pem")
    certificate.private_key_and_cert_chain_pem.write_to_path(pem := folder / "server.pem")
    (folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "ca.pem"}
    context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": context}],
        "current-context": "test",
    }
    (folder / "kubeconfig").touch(0o600)
    (folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
    etcd = [
        require("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peers}",
    ]
    api = [
        require("kube-apiserver"),
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        f"--secure-port={port}",
        f"--tls-cert-file={pem}",
        f"--tls-private-key-file={pem}",
        f"--token-auth-file={folder / 'tokens'}",
        f"--service-account-key-file={pem}",
        f"--service-account-signing-key-file={pem}",
        "--service-account-issuer=test",
        "--service-cluster-ip-range=10.0.0.0/24",
        "--endpoint-reconciler-type=none",
        # It would wait for a controller to make each namespace's default account.
        "--disable-admission-plugins=ServiceAccount",
    ]
    cluster = Cluster(folder)
    with (folder / "log").open("wb") as log, running(*etcd), running(*api, log=log) as process:
        eventually(
            lambda: (
                process.poll() is not None
                or cluster.try_kubectl("get", "--raw", "/readyz").returncode == 0
            ),
            seconds=90,
        )
        assert process.poll() is None, (folder / "log").read_text()
        yield cluster
