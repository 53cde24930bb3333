# %% [markdown]
# # 15. Tokenization
#
# A language model reads a list of ids, and not a text. The tokenizer cuts the text into tokens from
# its vocabulary, and gives each its id. So far our tokens were single characters. In this lesson
# you write the kind of tokenizer that GPT-2 uses. Then you see what it does to spelling, to numbers
# and to other scripts. It follows lesson 14.

# %%
from importlib.util import find_spec

if not getattr(find_spec("minirc"), "origin", None):  # as on Colab
    print("minirc is missing. If pip cannot find it, ask your instructor for its address.")
    # %pip install --quiet ".."

# %%
import re
from collections import Counter

import numpy as np

import minirc
from minirc import nn, optim
from minirc.course import exercises
from minirc.course.lessons import new_plot, show
from minirc.lm import BPE, LanguageModel
from minirc.lm.bpe import BYTES
from minirc.squad import toy

# %% [markdown]
# ## The problem
#
# Here is our training text. A program wrote it, in a small part of English, so that everything in
# this lesson takes seconds. A second text of the same kind is our validation set: we measure on
# it, and never learn from it.


# %%
def passages(split):
    articles = toy.generate(split)["data"]
    return "\n".join(article["paragraphs"][0]["context"] for article in articles)


training, validation = passages("train"), passages("dev")
print(f"{len(training):,} characters: {training[:76]} ...")

# %% [markdown]
# Lesson 14's tokens were characters. That makes a text long, and the cost of attention grows with
# the square of the length. The obvious fix is a token for each *word* of the training text, and one
# more, `<unk>`, for any unknown word.
#
# The pattern `WORD` finds a run of letters, of digits or of signs, together with the space before
# it. We call each of those a word.
#
# **Predict.** The training text has "otter", "feeds", "barn" and "The". What does this tokenizer
# make of "Two otters feed at the barns."? Could a model tell that from "Six lions sleep at the
# gates."?
#
# <details><summary>Answer</summary>
#
# Only "at", "the" and the full stop are known. A word with one letter more or less is a different
# word, so both sentences get exactly the same ids. No model could tell them apart.
#
# </details>

# %%
WORD = re.compile(r" ?[^\W\d]+| ?\d+| ?[^\w\s]+|\s")
known = set(WORD.findall(training))


def word_tokens(text):
    return [word if word in known else "<unk>" for word in WORD.findall(text)]


for sentence in ("Two otters feed at the barns.", "Six lions sleep at the gates."):
    print(word_tokens(sentence))
print(f"The validation set has {len(validation):,} characters in", end=" ")
print(f"{len(word_tokens(validation)):,} words.")

# %% tags=["claims"]
assert {" otter", " feeds", " barn", " The"} <= known
assert word_tokens("Two otters feed at the barns.") == [*["<unk>"] * 3, " at", " the", "<unk>", "."]
assert word_tokens("Six lions sleep at the gates.") == word_tokens("Two otters feed at the barns.")

# %% [markdown]
# A larger training text does not solve this, because new names, numbers and misspellings never stop
# coming. We want tokens as long as words where the text is common, and short ones where it is rare.
# Those are called *subwords*.
#
# ## Start from bytes
#
# Even characters can be unknown: Unicode has more than 100,000 of them. But the encoding *UTF-8*
# stores each as one to four bytes, and there are only 256 different bytes. If those are our first
# 256 tokens, every text can be encoded, and we need no `<unk>`.

# %%
for character in "aéλ狐🦊":
    print(character, list(character.encode()))

# %% [markdown]
# ## Byte-pair encoding
#
# *Byte-pair encoding* (BPE) adds longer tokens, one at a time:
#
# 1. Count how often each pair of neighbouring tokens occurs in the training text.
# 2. Make the most frequent pair a new token, and replace the pair by it everywhere. That is a
#    *merge*.
# 3. Repeat, until the vocabulary has the size that you chose.
#
# Each occurrence that we replace saves one token, which is why we take the most frequent pair. No
# gradient is involved, and all this is finished before the model's training starts.
#
# We split the text into words first, and never merge across two words. This *pre-tokenization*
# keeps the vocabulary from filling up with "fox.", "fox," and "fox?". It also saves work, since we
# handle each different word once, together with its count.
#
# ![A text is split into words, each word becomes bytes, and the merges turn those into token ids.
# The merges were learned beforehand, from a training text.](diagram:tokenizer_steps)
#
# **Predict.** Do the first three merges by hand, for the text "the hen then ate the hay". A space
# is a byte too, and belongs to the word after it.
#
# <details><summary>Answer</summary>
#
# First "h" + "e", which occurs 4 times. Then "t" + "he", 3 times. Then the space + "the", 2 times:
# in " then" and in the second "the". Each merge here builds on the one before.
#
# </details>
#
# In the code, a word is a Python string that holds `chr(id)` for each of its tokens. A merge is
# then one call of `replace`. `BYTES` lists the 256 bytes in the order in which GPT-2 numbers them.


# %%
def byte_tokens(word):
    return "".join(chr(BYTES.index(byte)) for byte in word.encode())


def learn(text, vocabulary):
    """The merges in the order learned. Number i in the list makes the token 256 + i."""
    words, merges = Counter(map(byte_tokens, WORD.findall(text))), []
    for new in range(256, vocabulary):
        counts = Counter()
        for word, times in words.items():
            for i in range(len(word) - 1):
                counts[word[i : i + 2]] += times
        if not counts:  # every word is one token already
            break
        best = max(sorted(counts), key=counts.get)  # in a tie, the pair with the lowest ids
        words = {word.replace(best, chr(new)): times for word, times in words.items()}
        merges.append(best)
    return merges


def pieces_of(merges):
    """For each token, the bytes that it stands for."""
    pieces = [bytes([byte]) for byte in BYTES]
    for first, second in merges:
        pieces.append(pieces[ord(first)] + pieces[ord(second)])
    return pieces


print(pieces_of(learn("the hen then ate the hay", 256 + 3))[256:])

# %% tags=["claims"]
assert pieces_of(learn("the hen then ate the hay", 259))[256:] == [b"he", b"the", b" the"]

# %% [markdown]
# ## Encoding and decoding
#
# To *encode* a new text, we apply the merges in the order in which they were learned, because a
# later merge may need the token that an earlier one makes. Nothing is counted again.
#
# To *decode*, we join the tokens' bytes, and only then read them as UTF-8. One token may hold just
# a part of a character. A model can also write bytes that form no character, and those become �.


# %%
def encode(text, merges):
    ids = []
    for word in map(byte_tokens, WORD.findall(text)):
        for new, pair in enumerate(merges, start=256):
            word = word.replace(pair, chr(new))
        ids += map(ord, word)
    return ids


def decode(ids, merges):
    pieces = pieces_of(merges)
    return b"".join(pieces[i] for i in ids).decode(errors="replace")


def tokens(text, merges):
    return [decode([i], merges) for i in encode(text, merges)]


merges = learn(training, 1000)
print(f"{len(merges)} merges. The first:", [p.decode() for p in pieces_of(merges)[256:266]])
print(tokens("Two otters feed at the barns.", merges))
print(decode(encode("Unknown? Nothing is: é, λ, 狐, 🦊.", merges), merges))

# %% [markdown]
# The sentence that words could not encode now keeps its " otter" and its " barn". We asked for
# 1,000 tokens and got fewer, because our small text ran out of pairs.
#
# minirc's `BPE` is the same algorithm, but it is faster on a large text, since after a merge it
# counts again only the pairs that may have changed. PyTorch has no tokenizer. Its users load one
# with `AutoTokenizer`, from the transformers library.
#
# Most tokenizers also have a few *special tokens*, which no merge makes. GPT-2's `<|endoftext|>`
# stands between two texts, so a model that writes it has finished. To reserve an id for it, give
# `BPE.train` the option `special_tokens=["<|endoftext|>"]`.

# %%
bpe = BPE.train(training, vocabulary=1000)
print("The same merges as minirc's:", bpe.merges == [(ord(a), ord(b)) for a, b in merges])
print("The same ids for the validation set:", bpe.encode(validation) == encode(validation, merges))

# %% tags=["claims"]
assert bpe.merges == [(ord(a), ord(b)) for a, b in merges]
assert bpe.encode(validation) == encode(validation, merges)
assert len(bpe) < 1000
assert {" otter", " barn"} <= set(tokens("Two otters feed at the barns.", merges))
assert decode(encode("Unknown? é, λ, 狐, 🦊.", merges), merges) == "Unknown? é, λ, 狐, 🦊."

# %% [markdown]
# ## How large a vocabulary?
#
# The size of the vocabulary is a hyperparameter, a setting that we choose, and that training does
# not learn. Each merge shortens the texts, but costs the model a row of its embedding and a logit
# at every position. We measure the gain as the mean number of bytes in a token.
#
# Our training text cannot show that gain, since it has fewer than a hundred different words, and
# nearly all of them are frequent. Real text follows *Zipf's law*: the word in place $r$ of the list
# of most frequent words occurs about $1/r$ times as often as the first. So a few words are very
# frequent, and most are rare. BPE uses only the counts of words, and not their order. So we can
# imitate real text by drawing English words at random, by that law. We take them from the
# vocabulary of minirc's packaged reader, which lists the most frequent first.
#
# **Predict.** We learn 4,000 merges from such a text, and measure on new words drawn in the same
# way. Does the last thousand gain as much as the first? And how much do the merges from our text
# about animals gain there?
#
# <details><summary>Answer</summary>
#
# The last thousand gains far less. The first merges, such as "he", shorten thousands of words, and
# a late one completes a single rare word. This is called *diminishing returns*. With the merges
# from the text about animals, a token stays below 2 bytes. Most of them complete words that other
# English hardly uses.
#
# </details>

# %%
english = [word for word in minirc.Reader.load().batcher.words.items if word.isalpha()]
zipf, rng = 1 / np.arange(1, len(english) + 1), np.random.default_rng(0)
drawn, new_words = (" ".join(rng.choice(english, n, p=zipf / zipf.sum())) for n in (30_000, 2000))
large = BPE.train(drawn, vocabulary=256 + 4000)


def bytes_in_a_token(merges):
    return len(new_words.encode()) / len(BPE(merges).encode(new_words))


counts = [0, 50, 100, 250, 500, *range(1000, 4001, 500)]
gains = {n: bytes_in_a_token(large.merges[:n]) for n in counts}
axes = new_plot(xlabel="merges", ylabel="bytes in a token, on average")
axes.plot(counts, list(gains.values()), marker="o", label="learned from drawn words")
animals = bytes_in_a_token(bpe.merges)
axes.plot(len(bpe.merges), animals, "s", label="learned from the text about animals")
axes.legend(loc="lower right")
show(axes, "15-sizes")

# %% tags=["claims"]
assert len(known) < 100
assert gains[0] == 1
assert (np.diff(np.diff(list(gains.values())) / np.diff(counts)) < 0).all()
assert gains[4000] - gains[3000] < (gains[1000] - gains[0]) / 10
assert animals < 2 < bytes_in_a_token(large.merges[: len(bpe.merges)])
assert b"he" in large.pieces[256:261]

# %% [markdown]
# The curve flattens, while every merge costs the model the same. That is why a vocabulary stops at
# some tens or hundreds of thousands of tokens.
#
# The square lies below the curve, because a tokenizer suits the text that it was learned from.
# GPT-2's has 50,000 merges, learned from web pages that are mostly in English. The three effects
# below appear in it too. We show them with our tokenizer of the text about animals.
#
# ## Spelling
#
# **Predict.** " heron", with its space, is one token. Is it still one without the space, with a
# capital letter, or with a doubled "r"?
#
# <details><summary>Answer</summary>
#
# No. None of those occurs in the training text, so each is cut into several short tokens, and none
# of these is the token " heron".
#
# </details>

# %%
spellings = [" heron", "heron", " Heron", " herron"]
for word in spellings:
    print(f"{word!r:10} {tokens(word, merges)!s:32} {encode(word, merges)}")

# %% tags=["claims"]
assert tokens(" heron", merges) == [" heron"]
assert all(len(tokens(word, merges)) > 1 for word in spellings[1:])
assert all(word not in training for word in spellings[2:])

# %% [markdown]
# The model gets only the ids on the right. Nothing in them says that these are one word, or that
# the first has an "r" in it. It has to learn each token's spelling from its training text, like any
# other fact. That is one reason why large models make mistakes when they count letters or write a
# word backwards. For GPT-2, " strawberry" is a single token, and "strawberry" is "st", "raw",
# "berry".
#
# ## Numbers
#
# Our text has no digits, so we learn a second tokenizer from a list of years. As in real text,
# recent years are the most frequent.
#
# **Predict.** Are all numbers of four digits cut in the same way?
#
# <details><summary>Answer</summary>
#
# No. A frequent year is one token, and a rarer one is two or more. The cuts follow the counts in
# the training text, and ignore thousands, hundreds and tens.
#
# </details>

# %%
years = 2020 - np.random.default_rng(0).exponential(40, size=2000).astype(int)
year_merges = learn("".join(f" {year}" for year in years), 256 + 40)
numbers = [2019, 1987, 1887, 1066, 2091, 20190]
for number in numbers:
    print(f"{number:6}", tokens(f" {number}", year_merges))

# %% tags=["claims"]
assert tokens(" 2019", year_merges) == [" 2019"]
assert len({tuple(map(len, tokens(f" {n}", year_merges))) for n in numbers[:5]}) >= 3
assert tokens(" 20190", year_merges)[0] == " 2019"

# %% [markdown]
# This makes arithmetic hard to learn. The token " 2019" is a whole number in the first row, and
# stands for ten times as much in the last. Some later tokenizers, such as that of the first Llama,
# therefore keep every digit as a token of its own.
#
# ## Other scripts
#
# **Predict.** Here is one sentence in five languages. The Chinese one has the fewest characters.
# Does it get the fewest tokens? Which gets the most?
#
# <details><summary>Answer</summary>
#
# English gets the fewest, and Hindi the most. A Greek letter takes two bytes, and a Hindi or
# Chinese character takes three. Our tokenizer has no merge for any of those bytes, so each of them
# is a token.
#
# </details>

# %%
sentences = {
    "English": "The fox wakes at dawn.",
    "German": "Der Fuchs erwacht im Morgengrauen.",
    "Greek": "Η αλεπού ξυπνά την αυγή.",
    "Hindi": "लोमड़ी भोर में जागती है।",
    "Chinese": "狐狸在黎明醒来。",
}
lengths = {
    "characters": [len(text) for text in sentences.values()],
    "bytes": [len(text.encode()) for text in sentences.values()],
    "tokens": [len(bpe.encode(text)) for text in sentences.values()],
}
axes = new_plot(xlabel="language", ylabel="length of the sentence", ylim=(0, 70))
for shift, (unit, counts) in zip((-0.27, 0, 0.27), lengths.items(), strict=True):
    axes.bar_label(axes.bar(np.arange(5) + shift, counts, width=0.27, label=unit))
axes.set_xticks(range(5), sentences)
axes.legend(loc="upper left")
show(axes, "15-scripts")

# %% tags=["claims"]
assert np.argmin(lengths["characters"]) == 4
assert (np.argmin(lengths["tokens"]), np.argmax(lengths["tokens"])) == (0, 3)
assert lengths["tokens"][2:] == lengths["bytes"][2:]

# %% [markdown]
# GPT-2's tokenizer needs 6, 13, 28, 39 and 16 tokens for these five. More tokens mean more
# computation for the same meaning, and less of a text fits in the context. The fix is to learn the
# merges from text in many languages, with a larger vocabulary.
#
# ## Break it: end the prompt with a space
#
# We train a small GPT on our tokens, as in lesson 14. `LanguageModel` joins a model and its
# tokenizer, and `temperature=0` makes it take the likeliest token at each step. Which food it names
# depends on the seed. At a learning rate of 0.1, it names none, and only repeats one word.

# %%
minirc.seed(0)
model = nn.GPT(len(bpe), dim=32, heads=2, num_layers=1, context=24)
optimizer, rng = optim.Adam(model.parameters(), lr=0.01), np.random.default_rng(0)
ids = np.array(bpe.encode(training))
for _ in range(200):
    batch = ids[rng.integers(len(ids) - 24, size=(16, 1)) + np.arange(25)]  # (16, 25)
    loss = nn.cross_entropy(model(batch[:, :-1]), batch[:, 1:])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()

lm, prompt = LanguageModel(model, bpe), "The heron feeds on"
print(repr(prompt + lm.generate(prompt, tokens=8, temperature=0)))

# %% [markdown]
# **Predict.** We add a space at the end of the prompt. In the training text a space always follows
# "feeds on". Does the model still name a food?
#
# <details><summary>Answer</summary>
#
# No. In training, that space was always the start of a token such as " barley". Now it is a token
# by itself, which the model has never read. Nor has it ever written "barley" without a space in
# front. So a prompt should end at the end of a word.
#
# </details>

# %%
print(tokens(prompt + " ", merges))
print(repr(prompt + " " + lm.generate(prompt + " ", tokens=8, temperature=0)))

# %% tags=["claims"]
FOODS = toy.FACTS["What does the {} eat?"][1].split("|")
assert lm.generate(prompt, tokens=8, temperature=0).split(".")[0][1:] in FOODS
assert lm.generate(prompt + " ", tokens=8, temperature=0).split(".")[0].strip() not in FOODS
assert bpe.encode(" ")[0] not in ids

# %% [markdown]
# ## Break it: use another tokenizer
#
# We learn a tokenizer from the validation set, which has the same words with slightly different
# counts, and give it to the same model.
#
# **Predict.** Do we get an error, the same text as before, or something else?
#
# <details><summary>Answer</summary>
#
# No error, and nonsense. Different counts put the merges in a different order, so most ids now
# stand for other pieces of text. The model knows only ids. That is why a checkpoint has to be kept
# together with its tokenizer.
#
# </details>

# %%
similar = BPE.train(validation, vocabulary=len(bpe))
print(bpe.encode(prompt), similar.encode(prompt))
mismatched = LanguageModel(model, similar).generate(prompt, tokens=8, temperature=0)
print(repr(prompt + mismatched))

# %% tags=["claims"]
assert set(WORD.findall(validation)) == known
assert np.mean([a != b for a, b in zip(bpe.pieces[256:], similar.pieces[256:], strict=False)]) > 0.5
assert not set(WORD.findall(mismatched)) <= known

# %% [markdown]
# `minirc lm train --text FILE --tokenizer bpe --vocabulary 1024 --out DIR` learns a tokenizer and
# then a model from any text of yours, and saves them together.
#
# ## Exercises
#
# `write_bpe_merge`: most implementations keep a word as a list of ids, and not as a string. Write
# `merge` for such a list. It returns a list with the id `new` for each occurrence of `pair`. Where
# two occurrences overlap, as in `[7, 7, 7]`, it merges the left one. Then write `unmerge`, which
# returns the list of bytes (ids below 256) that `ids` stand for. The id 256 + i is the pair
# `merges[i]`. Run the cell to have both checked.


# %%
def merge(ids, pair, new):
    raise NotImplementedError  # your code here


def unmerge(ids, merges):
    raise NotImplementedError  # your code here


exercises.check("write_bpe_merge")

# %% [markdown]
# ## To discuss
#
# 1. Why not use ten million tokens, so that nearly every word of every language is one?
# 2. A string is frequent in the text that the tokenizer learned from, and absent from the text that
#    the model is trained on. What does the model do when a prompt contains it?
# 3. Decoding the ids of a text always gives that text back. Does encoding the text of some ids
#    always give those ids back?
#
# ## Further reading
#
# - Rico Sennrich, Barry Haddow and Alexandra Birch (2016), *Neural Machine Translation of Rare
#   Words with Subword Units*. Byte-pair encoding as a tokenizer.
# - Alec Radford and others (2019), *Language Models are Unsupervised Multitask Learners*. GPT-2,
#   which starts from bytes and keeps letters, digits and signs apart.
# - Aleksandar Petrov and others (2023), *Language Model Tokenizers Introduce Unfairness Between
#   Languages*. The lengths of the same text in many languages.
