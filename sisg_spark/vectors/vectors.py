"""Vectors for any word or text, from a mapped model. Strings arrive as Arrow arrays.

A "token" is looked up as it stands. A "word" is what a user passes: it is looked up as it stands
if the vocabulary has it, and otherwise goes through the tokenizer first.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.errors import UsageError
from sisg_spark.model.format import counts_or_zipf
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array, Ragged, batches, find_sorted, steps
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.rewriting import Rewriting
from sisg_spark.text.scripts import SEGMENTED, UNSPACED
from sisg_spark.text.strings import matches, to_bytes
from sisg_spark.text.tokenizers import TokenizerRules, Tokens, intern, too_long, whole_or_split
from sisg_spark.text.word_index import SHORT
from sisg_spark.text.words import LONGEST_TOKEN
from sisg_spark.vectors.arguments import check_lengths, check_pooling, checked_bytes, distinct_texts
from sisg_spark.vectors.mapped import MappedModel, Rows, map_model
from sisg_spark.vectors.row_sums import add_rows, row_mean, row_means

_TERM_FLOATS = 1 << 23  # The vectors of the tokens that are pooled at once have this size.
_UNSEEN_BYTES = 1 << 17  # This much text of unseen words is cut into n-grams at once.
_WHITE_SPACE = r"[\x00\t-\r\x85\p{Z}]"
THAI_LETTER = f"[{UNSPACED['thai']}]"

# Taking this many words one by one costs less than setting up a batch.
_FEW_TO_FIND = 64
_FEW_TO_SPLIT = 32
FEW_TO_BUILD = 16

# The weighted pooling.
_SMOOTHING = 5e-4  # A word with this share of the corpus has half the weight of an unseen one.
_WHITENING_WORDS = 30_000  # The whitening is estimated from this many of the most frequent words.
_LEAST_VARIANCE = 0.1  # Directions below this share of the mean variance are mostly noise.


class _Terms(NamedTuple):
    """What each of some words adds to the mean of a text."""

    vectors: Array
    is_counted: Array  # whether the word is in the divisor


class Vectors:
    def __init__(self, arrays: MappedModel) -> None:
        tokenizer_rules, ngram_rules = json.loads(arrays.rules[0])
        self._rules = TokenizerRules(**tokenizer_rules)
        self.tokenizer = self._rules.tokenizer
        self.is_plain = re.compile(self.tokenizer.plain.encode()).fullmatch
        self.subwords = Subwords(**ngram_rules)
        self.arrays = arrays
        self.lexicon = arrays.lexicon
        self.word_index = arrays.word_index
        self.word_rows = Rows(arrays.vectors, arrays.word_levels)
        self.ngram_rows = Rows(arrays.subwords, arrays.subword_levels)
        self.dim: int = arrays.vectors.shape[1]
        self.weighs_thai_parts = self._rules.scripts.get("thai") == SEGMENTED

    @staticmethod
    def of(model: StoredModel) -> "Vectors":
        return Vectors(map_model(model.location, model.manifest))

    # The vocabulary

    @cached_property
    def counts(self) -> Array:
        """How often each word was seen. A model with no counts gets them from Zipf's law."""
        return counts_or_zipf(self.arrays.counts)

    def frequent(self, min_count: int) -> int:
        """Return how many words were seen `min_count` times or more. They are the first ones."""
        has_counts = self.arrays.counts[0] > 0
        if min_count > 0 and not has_counts:
            raise UsageError("A model from a .vec has no counts, so min_count cannot be used.")
        return int(np.count_nonzero(self.arrays.counts >= min_count))

    def find(self, words: pa.Array) -> Array:
        """Return the vocabulary position of each word that is one known token, or UNKNOWN."""
        distinct = distinct_texts(words)
        positions = self.lexicon.find(distinct.dictionary)

        # The tokenizer may turn an unknown word, such as "Cat!", into a known token.
        unknown = np.flatnonzero(positions == UNKNOWN)
        tokens = self.split(distinct.dictionary.take(unknown))
        single = np.flatnonzero(tokens.ids.lengths == 1)
        single_ids = tokens.ids.values[tokens.ids.starts[single]]
        positions[unknown[single]] = self.lexicon.find(tokens.words)[single_ids]

        by_row: Array = positions.take(distinct.indices.to_numpy())
        return by_row

    def _positions(self, tokens: pa.Array) -> Array:
        if len(tokens) > _FEW_TO_FIND:
            return self.lexicon.find(tokens)
        as_bytes = tokens.cast(pa.large_binary()).to_pylist()
        return np.array([self.word_index.find(token) for token in as_bytes], np.int32)

    def bucket_rows(self, buckets: Array) -> Array:
        """Return each bucket's row of the n-gram table, or UNKNOWN."""
        if len(self.arrays.bucket_rows):
            return self.arrays.bucket_rows.take(buckets)
        return find_sorted(self.arrays.buckets, buckets)

    # Tokens

    @cached_property
    def rewriting(self) -> Rewriting:
        return Rewriting.of(self._rules, self.arrays.words_by_table)

    def split(self, texts: pa.Array) -> Tokens:
        """Tokenise texts as training did."""
        return self.rewriting.applied(self.tokenizer.split_all(texts))

    def split_one(self, text: bytes) -> list[bytes]:
        """Do what `split` does, to one text. Both it and its tokens are UTF-8."""
        tokens = []
        for piece in text.split():
            if self.is_plain(piece):
                tokens.append(piece)
            else:
                tokens.extend(map(str.encode, self.tokenizer.split(piece.decode(errors="replace"))))
        return self.rewriting.applied_to_one(tokens)

    def tokens(self, texts: pa.Array) -> Tokens:
        """Tokenise texts. A text that is a known word stays one token, even if it holds spaces."""
        check_lengths(texts)
        if self.has_spaced_words:
            return self.tokens_of_words(texts)
        return self.split(texts)

    def tokens_of_words(self, words: pa.Array) -> Tokens:
        """Tokenise, but leave every known word whole, whatever the tokenizer would make of it."""
        distinct = distinct_texts(words)
        is_known = self.lexicon.find(distinct.dictionary) != UNKNOWN
        known = distinct.dictionary.filter(is_known).view(pa.large_string())
        unknown = self.split(distinct.dictionary.filter(~is_known))
        parts = unknown.words.take(unknown.ids.values)
        tokens = whole_or_split(is_known, known, parts, unknown.ids.lengths)
        return Tokens(tokens.words, tokens.ids.take(distinct.indices.to_numpy()))

    @cached_property
    def has_spaced_words(self) -> bool:
        has_space = pc.match_substring_regex(self.lexicon.words, _WHITE_SPACE)
        return bool(pc.any(has_space).as_py())

    # The vectors of words

    def of_words(self, words: pa.Array) -> Array:
        """Return each word's vector, or the mean of its tokens'. This is the hot path."""
        words = checked_bytes(words)
        positions = self.word_index.find_short(to_bytes(words))

        # Arrow's allocator keeps this memory for the next batch. With NumPy's, each batch would
        # pay for page faults.
        memory = pa.allocate_buffer(len(words) * self.dim * 4)
        vectors = np.frombuffer(memory, np.float32).reshape(len(words), self.dim)
        self.word_rows.take_into(positions, vectors)

        others = np.flatnonzero(positions == UNKNOWN)
        if len(others):
            distinct = words.take(others).dictionary_encode()
            of_distinct = self._of_long_or_unknown(distinct.dictionary)
            is_repeated = len(of_distinct) < len(others)
            if is_repeated:
                of_distinct = of_distinct.take(distinct.indices.to_numpy(), axis=0)
            vectors[others] = of_distinct
        return vectors

    def _of_long_or_unknown(self, words: pa.Array) -> Array:
        positions = np.full(len(words), UNKNOWN)
        long_words = np.flatnonzero(to_bytes(words).lengths > SHORT)
        positions[long_words] = self._positions(words.take(long_words))
        vectors = self.word_rows.take(positions)  # The unknown words' rows are replaced below.

        unknown = np.flatnonzero(positions == UNKNOWN)
        is_token = self._is_one_token(words.take(unknown))
        self._fill_unseen(vectors, words.view(pa.large_string()), unknown[is_token])
        to_split = unknown[~is_token]
        if len(to_split):
            vectors[to_split] = self._of_parts(self._split_words(words.take(to_split)))
        return vectors

    def _is_one_token(self, words: pa.Array) -> Array:
        """Return which words need not go through `split` and `_of_parts`. It may miss some."""
        is_token = self.tokenizer.is_plain(words)
        others = np.flatnonzero(~is_token)
        if len(others) <= _FEW_TO_SPLIT and not self.weighs_thai_parts:
            other_words = words.take(others).to_pylist()
            is_token[others] = [self.split_one(word) == [word] for word in other_words]
        return is_token

    def _split_words(self, words: pa.Array) -> Tokens:
        if len(words) > _FEW_TO_SPLIT:
            return self.split(words)
        token_lists = [self.split_one(word) for word in words.to_pylist()]
        return intern(pa.array(token_lists, pa.list_(pa.large_string())))

    def _of_parts(self, tokens: Tokens) -> Array:
        if not self.weighs_thai_parts:
            return self.mean(tokens)
        is_thai = matches(tokens.words, THAI_LETTER)
        weights = self.part_weights(self.lexicon.find(tokens.words), is_thai)
        lengths = tokens.ids.lengths
        means = row_means(weights * self.of_tokens(tokens.words), tokens.ids, lengths)
        mean_weights = row_means(weights, tokens.ids, lengths)
        return means / np.where(mean_weights > 0, mean_weights, 1)

    def part_weights(self, positions: Array, is_thai: Array) -> Array:
        """Thai derives words with particles, which ICU cuts off. So its common parts weigh less."""
        weights = np.where(is_thai, _frequency_weights(self._corpus_shares(positions)), 1)
        return weights.astype(np.float32)[:, None]

    def of_tokens(self, tokens: pa.Array) -> Array:
        """Return the stored vector of each known token, and for any other its n-grams' mean."""
        positions = self._positions(tokens)
        vectors = self.word_rows.take(positions)
        self._fill_unseen(vectors, tokens, np.flatnonzero(positions == UNKNOWN))
        return vectors

    def of_ngrams(self, tokens: pa.Array) -> tuple[Array, Array]:
        """Return the mean of each token's n-gram rows, and how many n-grams it has."""
        buckets = self.subwords.buckets_of(tokens)
        ngram_counts = buckets.lengths
        rows = Ragged(buckets.starts, self.bucket_rows(buckets.values))
        # A bucket with no row counts as zeros: it adds nothing to the sum, but is in the divisor.
        trained = rows.filter(rows.values != UNKNOWN)
        return row_means(self.ngram_rows, trained, ngram_counts), ngram_counts

    def of_unseen(self, token: str) -> Array:
        """Return the mean of one token's n-gram rows."""
        if len(token) > LONGEST_TOKEN:
            return np.zeros(self.dim, np.float32)
        buckets = self.subwords.buckets_of_one(token)
        rows = self.bucket_rows(buckets)
        return row_mean(self.ngram_rows.take(rows[rows != UNKNOWN]), len(buckets))

    def _fill_unseen(self, vectors: Array, tokens: pa.Array, unseen: Array) -> None:
        """Build the rows `unseen` of `vectors` from the n-grams of those tokens."""
        if len(unseen) <= FEW_TO_BUILD:
            for row in unseen.tolist():
                vectors[row] = self.of_unseen(tokens[row].as_py())
            return

        is_too_long = too_long(tokens.take(unseen))
        vectors[unseen[is_too_long]] = 0
        unseen = unseen[~is_too_long]

        sizes = to_bytes(tokens).lengths[unseen] + len("<>")
        for batch in batches(unseen, sizes, _UNSEEN_BYTES):
            means, _ = self.of_ngrams(tokens.take(batch))
            vectors[batch] = means

    # The vectors of texts

    def mean(self, tokens: Tokens) -> Array:
        """Return the mean of each text's token vectors, at their own lengths."""
        if (tokens.ids.lengths == 1).all() and len(tokens.words) <= len(tokens.ids.values):
            by_text: Array = self.of_tokens(tokens.words).take(tokens.ids.values, axis=0)
            return by_text
        return self._text_means(tokens, self._plain_terms)

    def pooled(self, tokens: Tokens, pooling: str = "mean") -> Array:
        """Return each text's vector. By default, that is the mean of its tokens' unit vectors."""
        check_pooling(pooling)
        if pooling == "weighted":
            return self.weighted(tokens)
        return self._text_means(tokens, self._unit_terms)

    def weighted(self, tokens: Tokens) -> Array:
        """Pool by smooth inverse frequency (Arora et al. 2017), and whiten the result."""
        return self.whitened(self._text_means(tokens, self._weighted_terms))

    def _plain_terms(self, words: pa.Array) -> _Terms:
        return _Terms(self.of_tokens(words), np.ones(len(words), np.bool_))

    def _unit_terms(self, words: pa.Array) -> _Terms:
        directions = unit(self.of_tokens(words))
        return _Terms(directions, np.asarray(directions.any(axis=1)))

    def _weighted_terms(self, words: pa.Array) -> _Terms:
        vectors = self.of_tokens(words)
        has_vector = self.weigh(vectors, self.lexicon.find(words))
        return _Terms(vectors, has_vector)

    def _text_means(self, tokens: Tokens, terms_of: Callable[[pa.Array], _Terms]) -> Array:
        """Average each text's terms. Only a part of the tokens have their vectors at one time."""
        text_count = len(tokens.ids.starts) - 1
        sums = np.zeros((text_count, self.dim), np.float32)
        divisors = np.zeros(text_count, np.int64)
        for texts, part in _parts(tokens, most_words=max(_TERM_FLOATS // self.dim, 1)):
            terms = terms_of(part.words)
            counted = part.ids.filter(terms.is_counted.take(part.ids.values))
            add_rows(sums[texts], terms.vectors, counted)
            divisors[texts] += counted.lengths
        sums /= np.maximum(divisors, 1, dtype=np.float32)[:, None]
        return sums

    def weigh(self, vectors: Array, positions: Array) -> Array:
        """Scale tokens' vectors in place for the weighted pooling. Return which are not zero.

        A word with a narrow meaning has a long vector. So a vector is not scaled to length 1,
        but to the square root of its length.
        """
        sqrt_lengths = np.einsum("ij,ij->i", vectors, vectors) ** 0.25
        has_vector: Array = sqrt_lengths > 0
        shares = self._corpus_shares(positions)
        scales = _frequency_weights(shares) / np.where(has_vector, sqrt_lengths, 1)
        vectors *= scales[:, None]
        return has_vector

    def whitened(self, means: Array) -> Array:
        # The product is in doubles, so that no result depends on how BLAS cuts the batch.
        return (means @ self._whitening).astype(np.float32)

    def _corpus_shares(self, positions: Array) -> Array:
        return np.where(positions == UNKNOWN, 0, self.counts[positions] / self._corpus_size)

    @cached_property
    def _corpus_size(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def _whitening(self) -> Array:
        """A matrix that removes the direction which all texts share, and evens the others out."""
        word_count = min(len(self.counts), _WHITENING_WORDS)
        matrix: Array = np.eye(self.dim)
        if word_count < max(100, 2 * self.dim):
            return matrix  # What so few words have in common is their meaning, and must stay.

        shares = self._corpus_shares(np.arange(word_count))
        weights = _frequency_weights(shares)
        words = unit(self.word_rows.take(slice(word_count))).astype(np.float64)

        # The shared direction is that of one text which is the whole corpus.
        mean = np.average(words, axis=0, weights=shares * weights)
        shared_direction = unit(mean[None])
        matrix -= shared_direction.T @ shared_direction

        deviations = (words - mean) * (weights * shares**0.5)[:, None]
        variances, axes = np.linalg.eigh(deviations.T @ deviations)
        mean_variance = variances.mean() or 1
        relative_variances = np.maximum(variances / mean_variance, _LEAST_VARIANCE)
        matrix @= (axes * relative_variances**-0.5) @ axes.T
        return matrix


def unit(vectors: Array) -> Array:
    """Scale rows to length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    scaled: Array = vectors / np.where(lengths > 0, lengths, np.float32(1))
    return scaled


def pair_cosines(left: Array, right: Array) -> Array:
    """Return the cosine of each pair of unit vectors. `similarity` and `nearest` both end here."""
    cosines: Array = np.einsum("ij,ij->i", left, right).clip(-1, 1)
    return cosines


def _parts(tokens: Tokens, most_words: int) -> Iterator[tuple[slice, Tokens]]:
    """Cut tokens into parts of few distinct words, and say which texts each part has.

    A text may begin in one part and go on in the next.
    """
    if len(tokens.words) <= most_words:
        yield slice(None), tokens
        return
    starts, ids = tokens.ids
    for span in steps(range(len(ids)), most_words):
        first_text = np.searchsorted(starts, span.start, side="right") - 1
        stop_text = np.searchsorted(starts, span.stop, side="left")
        part_starts = starts[first_text : stop_text + 1].clip(span.start, span.stop) - span.start
        distinct, part_ids = np.unique(ids[span.start : span.stop], return_inverse=True)
        part = Tokens(tokens.words.take(distinct), Ragged(part_starts, part_ids))
        yield slice(first_text, stop_text), part


def _frequency_weights(corpus_shares: Array) -> Array:
    return _SMOOTHING / (_SMOOTHING + corpus_shares)
