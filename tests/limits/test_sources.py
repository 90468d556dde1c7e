"""Each kind of backend and catalogue, against answers shaped as their documentation shows."""

import json

import pytest

from middleout.config.load import build_config
from middleout.limits.sources.tracker import Tracker
from middleout.tokens.vocabulary import load_encoding
from tests.support.backend import serving_json
from tests.support.chats import encode, fitter, user


def refreshed(tracker):
    for source in tracker.sources:
        source.attempt()
    return tracker


def track(**limits):
    return refreshed(Tracker(build_config({"limits": limits}).limits))


def pool(server, kind="vllm", **more):
    return [{"name": "pool", "kind": kind, "url": f"{server.url}/v1/", **more}]


def listed(*models):
    return {"data": list(models)}


VLLM = {"/v1/models": listed({"id": "m", "max_model_len": 4096})}
KINDS = {
    "vllm": (
        {
            "/v1/models": listed(
                {"id": "base", "max_model_len": 4096}, {"id": "m", "parent": "base"}
            )
        },
        (4096, None),
    ),
    "sglang": ({**VLLM, "/server_info": {"max_req_input_len": 3000}}, (4096, 3000)),
    "llama.cpp": (
        {
            "/v1/models": listed({"id": "m", "meta": {"n_ctx_train": 99_999}}),
            "/props": {"default_generation_settings": {"n_ctx": 512}},
        },
        (512, None),
    ),
    "ollama": (
        {
            "/api/ps": {"models": [{"name": "loaded", "context_length": 8}]},
            "/api/tags": {"models": [{"name": "m:latest"}]},
            "/api/show": {"parameters": 'stop "x"\nnum_ctx    6000', "model_info": {"n": 131_072}},
        },
        (6000, None),
    ),
    "tgi": (
        {"/info": {"model_id": "m", "max_total_tokens": 900, "max_input_tokens": 700}},
        (900, 700),
    ),
    "lmstudio": (
        {
            "/api/v1/models": {
                "models": [
                    {
                        "key": "m",
                        "max_context_length": 32_768,
                        "loaded_instances": [
                            {"id": "m", "config": {"context_length": 4096}},
                            {"id": "m:2", "config": {"context_length": 2048}},
                        ],
                    }
                ]
            }
        },
        (2048, None),
    ),
    "litellm": (
        {
            "/model/info": listed(
                *(
                    {"model_name": "m", "model_info": {"max_input_tokens": n}}
                    for n in (9000, 8000.0, None)
                )
            )
        },
        (8000, None),
    ),
    "openrouter": (
        {
            "/api/v1/models": listed(
                {"id": "m", "context_length": 900, "top_provider": {"context_length": 800}}
            )
        },
        (800, None),
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_discovery(kind):
    answers, expected = KINDS[kind]
    with serving_json(answers) as server:
        model = track(backends=pool(server, kind)).table.lookup("m")
    assert (model.context_window, model.max_input_tokens, model.source) == (*expected, "pool")


def test_keys_come_from_the_environment_or_a_file(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("POOL_KEY", "sk-env")
    (tmp_path / "key").write_text("sk-file\r\n", "utf-8-sig")
    with serving_json({}) as server:
        track(backends=pool(server, api_key_env="POOL_KEY"))
        track(backends=pool(server, api_key_file=str(tmp_path / "key")))
        [unset] = track(backends=pool(server, api_key_env="NO_SUCH")).sources
    assert [a.headers["authorization"] for a in server.arrivals] == [
        "Bearer sk-env",
        "Bearer sk-file",
    ]
    assert "NO_SUCH is not set" in unset.error
    assert "sk-" not in str([vars(record) for record in caplog.records])


@pytest.mark.parametrize("bad", [None, [], "text", listed(), listed(7), listed({"id": []})])
def test_a_failing_source_keeps_its_last_good_data(bad):
    answers = dict(VLLM)
    with serving_json(answers) as server:
        tracker = track(backends=pool(server, calibrate=False))
        good = tracker.reports
        answers["/v1/models"] = bad
        refreshed(tracker)
    assert tracker.sources[0].error
    assert (tracker.reports, tracker.table.lookup("m").context_window) == (good, 4096)


def test_a_backend_cannot_name_a_tokenizer():
    answers = {
        "/v1/models": listed({"id": "a/b", "root": "a/b", "tokenizer": "a/b", "max_model_len": 9})
    }
    with serving_json(answers) as server:
        tracker = track(backends=pool(server))
    assert [source.name for source in tracker.sources] == ["pool"]
    assert tracker.table.lookup("a/b").counting.tier == "estimate"


@pytest.mark.parametrize("kind", ["vllm", "sglang", "tgi"])
def test_calibration_follows_a_change_of_model_and_is_not_repeated(kind):
    framing = [50]

    def count(request):
        return framing[0] + load_encoding("cl100k_base")(
            json.dumps([request["messages"], request.get("tools")], ensure_ascii=False).replace(
                "\\n", "\n"
            )
        )

    answers = {
        **KINDS["tgi"][0],
        **VLLM,
        "/tokenize": lambda request: {"count": count(request)},
        "/chat_tokenize": lambda request: {"tokenize_response": [{}] * count(request)},
    }
    with serving_json(answers) as server:
        tracker = track(backends=pool(server, kind))
        first, asked = tracker.table.lookup("m").counting, len(server.arrivals)
        assert refreshed(tracker).table.lookup("m").counting is first
        assert len(server.arrivals) - asked <= 3
        framing[0] += 100
        second = refreshed(tracker).table.lookup("m").counting
        ours = fitter(
            model={"tokenizer": None}, sections={"limits": {"backends": pool(server, kind)}}
        )
    assert first.tier == "calibrated"
    assert first.method.tools_scale > 0
    assert second.method.preamble == first.method.preamble + 100
    assert (
        1
        <= ours.count(encode([user("It is the tide that moves the boats. " * 99)]))
        / count({"messages": [user("It is the tide that moves the boats. " * 99)]})
        < 1.3
    )


MODELS_DEV = {
    name: {"models": {"m": {"limit": {"context": window, "input": 700, "output": 500}}}}
    for name, window in {"maker": 1000, "cloud": 1000, "reseller": 100}.items()
}
LITELLM = {
    "sample_spec": {"max_input_tokens": "the most that a provider takes"},
    "maker/m": {
        "litellm_provider": "maker",
        "max_input_tokens": 1000,
        "max_tokens": 5,
        "mode": "chat",
    },
    "embedder": {"litellm_provider": "maker", "max_input_tokens": 9, "mode": "embedding"},
}


@pytest.mark.parametrize(("document", "max_input"), [(MODELS_DEV, 700), (LITELLM, None)])
def test_catalogue_by_file_or_url(tmp_path, document, max_input):
    (tmp_path / "c.json").write_text(json.dumps(document, indent=1), "utf-8-sig", newline="\r\n")
    with serving_json({"/api.json": document}) as server:
        for source in str(tmp_path / "c.json"), f"{server.url}/api.json":
            table = track(catalogue={"source": source}).table
            for model in table.lookup("m"), table.lookup("maker/m"):
                assert (model.context_window, model.max_input_tokens) == (1000, max_input)
            assert table.lookup("embedder").context_window == 0


def test_catalogue_for_chosen_providers(tmp_path):
    (tmp_path / "c.json").write_text(json.dumps(MODELS_DEV))
    tracker = track(catalogue={"source": str(tmp_path / "c.json"), "providers": ["reseller"]})
    assert tracker.table.lookup("m").context_window == 100
