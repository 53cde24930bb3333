from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minirc import InputError, nn
from minirc.files.hub import PublishedFiles
from minirc.lm import BPE, LanguageModel
from minirc.lm.bpe import as_bytes, learn_merges, words
from minirc.lm.tokens import BytePairs

TEXT = "the cat's hat, the café's 中文 hats  and 1234 aaaaa\n\n" * 3
END = "<|endoftext|>"
LEARNED = BPE.train(TEXT, 288)
AWKWARD = "I'll've 'é 'S  x\u00a0\u2003y \x1c\x85 ½Ⅻ٣ e\u0301 _a_ \r\n\r\n\t🌞🌞 <b>  "


def merges_by_recounting(text, count):
    spelled, merges = [as_bytes(word) for word in words(text)], []
    while len(merges) < count:
        found = sorted(word[i : i + 2] for word in spelled for i in range(len(word) - 1))
        if not (counts := Counter(found)):
            break
        [(best, _)] = counts.most_common(1)
        spelled = [word.replace(best, chr(256 + len(merges))) for word in spelled]
        merges.append(tuple(map(ord, best)))
    return merges


@given(st.text("ab c'é\n", max_size=60))
def test_each_merge_is_the_most_frequent_pair(text):
    assert learn_merges([text], 276) == merges_by_recounting(text, 20)


@given(st.text() | st.just(AWKWARD))
def test_any_text_comes_back_unchanged(text):
    assert LEARNED.decode(LEARNED.encode(text)) == text


@given(st.text("abc", max_size=80), st.text("abc", max_size=80))
def test_a_word_gets_each_merge_in_turn(learned_from, word):
    bpe, spelled = BPE.train(learned_from, 290), as_bytes(word)
    for token, (first, second) in enumerate(bpe.merges, 256):
        spelled = spelled.replace(chr(first) + chr(second), chr(token))
    assert bpe.encode(word) == [*map(ord, spelled)]


def test_frequent_words_become_one_token():
    assert len(LEARNED) == 288
    assert [LEARNED.pieces[i] for i in LEARNED.encode("the hat")] == [b"the", b" hat"]
    assert len(BPE.train("ab", 1000)) == 257
    with pytest.raises(ValueError, match="no room for the 256 bytes"):
        BPE.train("ab", 100)
    with pytest.raises(ValueError, match="no token -100"):
        LEARNED.decode([5, -100])


@given(st.text(st.characters(max_codepoint=0x24F) | st.sampled_from(AWKWARD + TEXT)))
def test_the_tokenizers_library_gives_the_same_ids(text):
    pytest.importorskip("tokenizers")
    assert BytePairs(LEARNED).in_library().encode(text).ids == LEARNED.encode(text)


def test_pairs_that_overlap_are_both_counted():
    assert BPE.train(["aaa"] * 2 + ["bc"] * 3, 257).pieces[256] == b"aa"


@given(st.lists(st.sampled_from(["the", " hat", " ", "<|", "<|end|>", END, "\n"])).map("".join))
def test_a_special_token_is_one_id_and_is_never_merged(text):
    bpe = BPE.train(f"the hat{END}the hat {END}\n" * 9, 270, special_tokens=["<|", END])
    assert not any(b"end" in piece or b"|" in piece for piece in bpe.pieces[256:-2])
    assert bpe.encode(text).count(len(bpe) - 1) == text.count(END)
    assert bpe.decode(bpe.encode(text)) == text
    pytest.importorskip("tokenizers")
    assert BytePairs(bpe).in_library().encode(text).ids == bpe.encode(text)


def test_special_tokens_are_part_of_the_vocabulary():
    assert len(BPE.train(TEXT, 260, special_tokens=[END])) == 260
    with pytest.raises(InputError, match="give 257"):
        BPE.train(TEXT, 256, special_tokens=[END])
    for wrong in (END, [END, END], [""]):
        with pytest.raises(ValueError, match="must list different texts"):
            BPE.train(TEXT, 300, special_tokens=wrong)


def test_generation_stops_at_a_special_token_after_saving_and_exporting(tmp_path):
    pytest.importorskip("tokenizers")
    lm = LanguageModel(nn.GPT(257, 2, 1, 1, context=8, tied=False), BPE([], [END]))
    lm.model.norm.bias.data[0] = lm.model.output.weight.data[0, 256] = 9
    lm.save(tmp_path / "saved")
    lm.export(tmp_path / "exported")
    for model in (lm, *(LanguageModel.load(tmp_path / name) for name in ("saved", "exported"))):
        assert (model.encode(f"a{END}"), model.generate("a", temperature=0)) == ([64, 256], "")


def test_merges_are_read_from_gpt2s_form():
    bpe = BPE.from_gpt2("#version: 0.2\r\nĠ t\r\nh e\r\nĠt he\r\n# #\r\n")
    assert bpe.encode(" the##") == [258, 259]
    with pytest.raises(ValueError, match="not its path"):
        BPE.from_gpt2("gpt2/merges.txt")


@pytest.mark.hub
def test_gpt2s_merges_give_gpt2s_ids():
    pytest.importorskip("huggingface_hub")
    try:
        files = PublishedFiles("openai-community/gpt2")
        bpe = BPE.from_gpt2(files.find("merges.txt").read_text("utf-8"))
    except InputError as error:
        pytest.skip(str(error))
    text = AWKWARD + TEXT + " ".join(map(chr, range(0x3400)))
    assert bpe.encode(text) == files.tokenizer().encode(text).ids


@pytest.mark.parametrize("published", [False, True])
def test_part_of_a_character_is_labelled_by_its_bytes(published):
    bpe = BPE.train("丁 丂 七", 257)
    if published:
        pytest.importorskip("tokenizers")
    lm = LanguageModel(nn.GPT(257, 2, 1, 1), BytePairs(bpe).in_library() if published else bpe)
    assert lm.tokens("中a\ufffd") == ["<0xE4><0xB8>", "<0xAD>", "a", "<0xEF>", "<0xBF>", "<0xBD>"]
    assert lm.label(*lm.encode("中\ufffd")) == "中\ufffd"


def test_a_tokenizer_of_your_own_needs_only_encode_and_decode(tmp_path):
    class Words:
        def encode(self, text):
            return [["a", "b"].index(word) for word in text.split()]

        def decode(self, ids):
            return "".join([" a", " b"][i] for i in ids)

    lm = LanguageModel(nn.GPT(2, 2, 1, 1), Words())
    assert len(lm.generate("a b", 3).split()) == 3
    with pytest.raises(InputError, match="cannot hold a Words"):
        lm.save(tmp_path / "model.safetensors")
    with pytest.raises(TypeError, match=r"have encode\(text\) and decode\(ids\); got dict"):
        LanguageModel(lm.model, {"a": 0})
