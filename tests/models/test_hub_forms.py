"""Hugging Face folders as they are found: older tokenizers, pointers, adapters, and a hub that pins or refuses."""

import hashlib
import io
import json
import string
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import peft
import pytest
import sentencepiece
import tiny
import torch
import transformers
from support import audited, rows, sample_records, scores

import auditor

TEXTS = ["the film, @bob said, isn't http://a.b good", "zoë ate 12 the the cakes 🙂"]


def audit(model, texts=TEXTS, **options):
    return auditor.audit(model, [{"text": text} for text in texts], methods="loo", checks="erasure", **options)


def assert_served(report, net, tokenizer):
    for example in audited(report):
        expected = net(**tokenizer(example["text"], return_tensors="pt")).logits.softmax(-1).max().item()
        assert example["probability"] == pytest.approx(expected, abs=1e-5)


def letters(folder, kind, **options):
    (folder / "vocab.txt").write_text("".join(f"{c}{end} 1\n" for c in string.ascii_lowercase for end in ("", "@@")))
    (folder / "bpe.codes").write_text("")
    return kind(str(folder / "vocab.txt"), str(folder / "bpe.codes"), **options)


def japanese(folder):
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"この映画は良い。"]
    (folder / "vocab.txt").write_text("\n".join(pieces), encoding="utf-8")
    kinds = {"word_tokenizer_type": "basic", "subword_tokenizer_type": "character"}
    return transformers.BertJapaneseTokenizer(str(folder / "vocab.txt"), **kinds)


@torch.no_grad()
@pytest.mark.parametrize(
    ("make", "text", "word", "without"),
    [
        (lambda at: letters(at, transformers.BertweetTokenizer), "zoë ate the cakes", "ate", "zoë the cakes"),
        (
            lambda at: letters(at, transformers.BertweetTokenizer, normalization=True),
            "can't see http://a.b/c at all @bob",
            "at",
            "can't see http://a.b/c all @bob",
        ),
        (lambda at: letters(at, transformers.PhobertTokenizer), "sinh_viên rất vui", "rất", "sinh_viên vui"),
        (japanese, "この映画は猫犬良い。", "良", "この映画は猫犬い。"),
    ],
)
def test_a_tokenizer_with_no_offsets_hides_just_each_words_own_tokens(make, text, word, without, tmp_path):
    tokenizer, net = make(tmp_path), tiny.model("bert", vocab_size=100)
    assert not tokenizer.is_fast
    for part in (tokenizer, net):
        part.save_pretrained(tmp_path / "model")
    report = audit(tmp_path / "model", [text])
    assert_served(report, net, tokenizer)
    whole, less = (net(**tokenizer(each, return_tensors="pt")).logits.diff().item() for each in (text, without))
    words = [unit["text"] for unit in rows(report.attributions, method="loo")]
    expected = (whole - less) * (1 if whole > 0 else -1)
    assert scores(report, "loo", 1)[words.index(word)] == pytest.approx(expected, abs=1e-4)


def test_a_pair_is_aligned_text_by_text(tmp_path):
    model = auditor.wrap(tiny.model("bert", vocab_size=100), letters(tmp_path, transformers.BertweetTokenizer))
    report = auditor.audit(model, [{"premise": "a dog ran", "hypothesis": "it sat"}], methods="loo", checks="erasure")
    units = [(unit["segment"], unit["text"]) for unit in rows(report.attributions, method="loo")]
    assert units == [(0, "a"), (0, "dog"), (0, "ran"), (1, "it"), (1, "sat")]


def test_a_folder_with_only_a_sentencepiece_model(tmp_path):
    texts, written = [each["text"] for each in sample_records(100)], io.BytesIO()
    names = {"pad_piece": "[PAD]", "bos_piece": "[CLS]", "eos_piece": "[SEP]", "unk_piece": "[UNK]"}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=written, vocab_size=80, pad_id=3, minloglevel=2, **names
    )
    (net := tiny.model("deberta-v2", vocab_size=100)).save_pretrained(tmp_path)
    (tmp_path / "spm.model").write_bytes(written.getvalue())
    ids = torch.tensor([[1, *sentencepiece.SentencePieceProcessor(model_proto=written.getvalue()).encode(texts[0]), 2]])
    (example,) = audited(audit(tmp_path, texts[:1]))
    assert example["probability"] == pytest.approx(net(ids).logits.softmax(-1).max().item(), abs=1e-5)


def test_an_auto_map_that_names_transformers_own_class_is_only_a_warning(tmp_path):
    net, config = tiny.saved(tmp_path), tmp_path / "config.json"
    stated = {"AutoModelForSequenceClassification": "modeling_bert.BertForSequenceClassification"}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"auto_map": stated}))
    assert_served(report := audit(tmp_path), net, tiny.tokenizer())
    assert "was not run" in " ".join(report.run["warnings"])


@pytest.mark.parametrize("options", [{"bias": "all"}, {"trainable_token_indices": [5, 6, 7]}])
def test_an_adapter_that_trains_more_than_its_matrices(options, tmp_path):
    adapted = peft.get_peft_model(tiny.saved(tmp_path / "base"), peft.LoraConfig(task_type="SEQ_CLS", r=2, **options))
    for parameter in adapted.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter) * parameter.requires_grad
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    text = " ".join(tiny.tokenizer().convert_ids_to_tokens([5, 6, 7, 40, 41]))
    assert_served(audit(tmp_path / "adapter", [text], base=tmp_path / "base"), adapted.eval(), tiny.tokenizer())


@pytest.mark.parametrize("file", ["tokenizer.json", "config.json"])
def test_a_git_lfs_pointer_is_named(file, tmp_path):
    tiny.saved(tmp_path)
    (tmp_path / file).write_text("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n")
    with pytest.raises(auditor.AuditError, match=f"{file} is a Git LFS pointer.*git lfs pull"):
        audit(tmp_path)


def test_a_setfit_folder_is_refused_with_its_loader(tmp_path):
    tiny.saved(tmp_path)
    (tmp_path / "model_head.pkl").touch()
    with pytest.raises(auditor.AuditError, match=r"(?s)model_head\.pkl.*--loader.*wrap_predict"):
        audit(tmp_path)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on this machine with two commits of org/name, whose weights it refuses under the name org/gated."""
    commits = {"main": "a" * 40, "v1": "b" * 40}
    nets = {name: tiny.saved(tmp_path / commit, seed=seed) for seed, (name, commit) in enumerate(commits.items())}

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            parts = self.path.partition("?")[0].strip("/").removeprefix("api/models/").split("/")
            asked = parts[3] if len(parts) > 3 else "main"
            if (commit := commits.get(asked, asked)) not in commits.values():
                return self.reply(404, b"{}", {"X-Error-Code": "RevisionNotFound"})
            files = {path.name: path.read_bytes() for path in (tmp_path / commit).iterdir()}
            if parts[2:3] == ["tree"]:
                listed = [{"type": "file", "path": name, "size": len(own), "oid": name} for name, own in files.items()]
                return self.reply(200, json.dumps(listed).encode())
            if parts[2:3] != ["resolve"]:
                about = {"id": "/".join(parts[:2]), "sha": commit, "siblings": [{"rfilename": name} for name in files]}
                return self.reply(200, json.dumps(about).encode())
            if parts[1] == "gated" and parts[-1].endswith(".safetensors"):
                return self.reply(403, b"")
            body = files[parts[-1]]
            return self.reply(200, body, {"X-Repo-Commit": commit, "ETag": hashlib.sha1(body).hexdigest()})

        do_HEAD = do_GET

        def reply(self, status, body, headers=None):
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address, download = f"http://127.0.0.1:{server.server_port}", huggingface_hub.snapshot_download
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(
            huggingface_hub, "snapshot_download", lambda *a, **k: download(*a, **k, endpoint=address, token=False)
        )
        yield nets
        server.shutdown()


def test_a_revision_is_pinned_after_an_at_sign(hub, tmp_path):
    assert_served(report := audit("org/name@v1"), hub["v1"], tiny.tokenizer())
    assert report.run["model"]["hub_revision"] == "b" * 40
    torch.save(hub["main"].state_dict(), tmp_path / "bare.pt")
    assert_served(audit(tmp_path / "bare.pt", base="org/name@v1"), hub["main"], tiny.tokenizer())
    with pytest.raises(auditor.AuditError, match="no revision 'v2'"):
        audit("org/name@v2")


def test_refused_weights_are_named_as_such(hub):
    with pytest.raises(auditor.AuditError, match=r"refused the weights.*403.*HF_TOKEN"):
        audit("org/gated")
