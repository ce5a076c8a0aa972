"""A made-up language in which the right answer is known: each line keeps to one topic."""

import random

TOPICS = {
    "kitchen": "baking boiling butter flour kettle onion pepper roasting saucepan skillet",
    "harbour": "anchor captain dinghy ferry lighthouse mooring rudder sailing trawler voyage",
    "music": "cello chorus conductor drummer melody orchestra piano rhythm trumpet violin",
    "world": "café naïve привет молоко 갤럭시 사과 हिन्दी 😀 1.5l don't",
}
TOPICS = {topic: words.split() for topic, words in TOPICS.items()}
COMMON = ["the", "a", "of", "and", "with"]


def lines(count=3000, seed=0, rare_words=0):
    """Return lines of ten words. `rare_words` adds that many further words to each topic."""
    chance = random.Random(seed)
    topics = []
    for topic, words in TOPICS.items():
        rare = [f"{topic[:3]}{number}x" for number in range(rare_words)]
        topics.append(words + rare)
    result = []
    for _ in range(count):
        words = chance.choice(topics)
        line = [chance.choice(COMMON if chance.random() < 0.2 else words) for _ in range(10)]
        result.append(" ".join(line))
    return result


def shuffled(text):
    """Return lines of the same words, with nothing left to learn from their order."""
    words = text.split()
    random.Random(0).shuffle(words)
    return [" ".join(words[at : at + 10]) for at in range(0, len(words), 10)]


def baskets():
    """Return baskets that each keep to one group of ten ids, and each id's group."""
    chance = random.Random(0)
    ids = [str(number) for number in chance.sample(range(10**5, 10**6), 200)]
    rows = [chance.choices(ids[chance.randrange(20) :: 20], k=8) for _ in range(5000)]
    return rows, {each: at % 20 for at, each in enumerate(ids)}


def write(path, text_lines):
    path.write_text("\n".join(text_lines) + "\n", encoding="utf-8")
    return path


def topic_purity(model):
    """Return the share of topic words' five nearest words that are of the same topic."""
    hits = []
    for topic, words in TOPICS.items():
        for word in words:
            for neighbour, _ in model.nearest(word, 5):
                hits.append(neighbour in words or neighbour.startswith(topic[:3]))
    return sum(hits) / len(hits)


def labelled(count=600, seed=0, rare_words=30, several=False):
    """Return (text, labels) for short texts. With `several`, a third have two topics."""
    chance = random.Random(seed)
    rows = []
    for _ in range(count):
        topics = chance.sample(list(TOPICS), 2 if several and chance.random() < 1 / 3 else 1)
        words = chance.choices(COMMON, k=2)
        for topic in topics:
            rare = [f"{topic[:3]}{number}x" for number in range(rare_words)]
            words += chance.choices(TOPICS[topic] + rare, k=3)
        chance.shuffle(words)
        rows.append((" ".join(words), topics))
    return rows


def write_labelled(path, rows):
    """Write rows in fastText's format."""
    return write(
        path, [" ".join([*(f"__label__{x}" for x in labels), text]) for text, labels in rows]
    )
