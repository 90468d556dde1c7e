import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.chats import HEADER, encode, exchanges, settings
from tests.support.envoy import Envoy
from tests.support.processor import Processor
from tests.support.programs import eventually


def issue(folder, authority):
    leaf = authority.issue_cert("127.0.0.1")
    leaf.cert_chain_pems[0].write_to_path(folder / "cert")
    leaf.private_key_pem.write_to_path(folder / "key")
    authority.cert_pem.write_to_path(folder / "ca")


def is_served(processor, trusted, client_authority=None):
    pair = ()
    if client_authority:
        leaf = client_authority.issue_cert("envoy")
        pair = leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes()
    credentials = grpc.ssl_channel_credentials(trusted.cert_pem.bytes(), *pair)
    with grpc.secure_channel(processor.grpc, credentials) as channel:
        try:
            return bool(health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()))
        except grpc.RpcError:
            return False


def secured(folder, *, is_mutual):
    tls = {"cert_file": str(folder / "cert"), "key_file": str(folder / "key")}
    tls |= {"client_ca_file": str(folder / "ca")} if is_mutual else {}
    return Processor(folder, settings(sections={"listen": {"tls": tls}}))


@pytest.mark.parametrize("is_mutual", [False, True])
def test_who_is_let_in_before_and_after_a_renewal(tmp_path, is_mutual):
    old, new = trustme.CA(), trustme.CA()
    issue(tmp_path, old)
    with secured(tmp_path, is_mutual=is_mutual) as processor:
        assert is_served(processor, old, old)
        assert is_served(processor, old) == is_served(processor, old, new) == (not is_mutual)

        new.issue_cert("x").private_key_pem.write_to_path(tmp_path / "key")
        eventually(lambda: processor.events("certificate_refused"))
        assert is_served(processor, old, old)

        issue(tmp_path, new)
        eventually(lambda: is_served(processor, new, new))
        assert not is_served(processor, old, old)


def test_envoy_over_mutual_tls(tmp_path, backend):
    issue(tmp_path, trustme.CA())
    cert, key, authority = ({"filename": str(tmp_path / name)} for name in ("cert", "key", "ca"))
    context = {
        "@type": "type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext",
        "common_tls_context": {
            "alpn_protocols": ["h2"],
            "tls_certificates": [{"certificate_chain": cert, "private_key": key}],
            "validation_context": {"trusted_ca": authority},
        },
    }
    with secured(tmp_path, is_mutual=True) as processor:
        envoy = Envoy(tmp_path, processor.grpc, backend.port)
        envoy.cluster("middleout")["transport_socket"] = {"name": "tls", "typed_config": context}
        with envoy:
            assert HEADER in envoy.post(encode(exchanges(20))).headers
