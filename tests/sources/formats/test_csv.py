import csv
import gzip
import io
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sisg_spark import SisgError
from tests.support import texts
from tests.support.reading import read, shrink_blocks

LINES = texts.lines(40)
EXPECTED = Counter(LINES)
# The first cell holds two lines, and some hold quotes and every delimiter.
CELLS = [f"{LINES[0]}\n{LINES[1]}", *(f'"{line}"; ,\t' for line in LINES[2:5]), *LINES[5:]]
ROWS = [{"id": n, "stars": 4.5, "text": cell} for n, cell in enumerate(CELLS)]


def delimited(delimiter=",", above=(), header=True, **dialect):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=delimiter, **dialect)
    writer.writerows(above)
    if header:
        writer.writerow(ROWS[0].keys())
    for row in ROWS:
        writer.writerow(row.values())
        if row["id"] == 9:  # two kinds of empty row
            writer.writerows([[], ["", "", ""]])
    return file.getvalue()


FILES = {
    "comma.csv": delimited(),
    "semicolon.CSV": delimited(";"),
    "tab.tsv": delimited("\t"),
    "bare-cr.csv": delimited().replace("\r\n", "\r"),
    "title.csv": delimited(above=[["Export of May, final"], []]),
    "padded-title.csv": delimited(";", above=[["Export", "", ""], ["", "", ""]]),
    "excel-hint.csv": "sep=;\r\n" + delimited(";"),
    "no-header.csv": delimited(header=False),
    "as-spark-writes.csv": delimited(doublequote=False, escapechar="\\", quoting=csv.QUOTE_ALL),
    "never-quoted.tsv": "id\ttext\n" + "".join(f'1\t"{line}\n' for line in LINES),
    "stray-quotes.tsv": 'id\tsize\ttext\n1\t"5\t\n'
    + "".join(f"2\t6\t{x}\n" for x in LINES)
    + '3\t7"\t\n',
    "two-columns.csv": "Posts of May, final\n\nid,text\n" + "".join(f"1,{x}\n" for x in LINES),
    "dates.csv": "day,seen,text\n" + "".join(f"2024-05-01,true,{x}\n" for x in LINES),
    "one-column.csv": "text\n" + "\n".join(LINES).replace(" the ", ", the "),
    "utf16.csv.gz": gzip.compress(delimited("\t").encode("utf-16")),
    "survey.csv": "Respondent,Would you recommend us to a friend?\n"
    + "".join(f"{n},{x}\n" for n, x in enumerate(LINES)),
    "late-quote.tsv": "id\ttext\n" + "1\t\n" * 1200 + "".join(f'1\t"{x}\n' for x in LINES),
}


@pytest.mark.parametrize("slots", [1, 5])
@pytest.mark.parametrize("name", FILES)
def test_every_table_reads_as_the_clean_text(tmp_path, monkeypatch, name, slots):
    shrink_blocks(monkeypatch, 500)
    assert read(tmp_path, FILES[name], slots, name)[1] == EXPECTED


@pytest.mark.parametrize(
    "name", [name for name in FILES if name not in ("no-header.csv", "survey.csv")]
)
def test_a_named_column_is_found_in_any_case(tmp_path, name):
    assert read(tmp_path, FILES[name], name=name, column="TEXT")[1] == EXPECTED


@given(
    cells=st.lists(st.text('ab ,;\t"\n\\', min_size=1, max_size=8), min_size=1, max_size=6),
    delimiter=st.sampled_from(",;\t"),
)
def test_any_cells_survive_csv(tmp_path_factory, cells, delimiter):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("id", "text"), *enumerate(cells)])
    folder = tmp_path_factory.mktemp("csv")
    _, sentences = read(
        folder, file.getvalue(), name="a.csv", tokenizer="whitespace", column="text"
    )
    assert Counter(" ".join(sentences.elements()).split()) == Counter(" ".join(cells).split())


def test_no_row_is_taken_for_a_title_or_lost_with_a_long_first_one(tmp_path):
    sparse = "id,text,,,\n1,a b,,,\n3,c d,4,5,6\n4,e f,4,5,6\n"
    assert read(tmp_path, sparse, name="a.csv")[1] == Counter(["a b", "c d", "e f"])
    long = 'id,text\n1,"' + "a b\n" * 300_000 + '"\n2,c d\n'
    assert read(tmp_path, long, name="a.csv", column="text")[1] == {"a b": 300_000, "c d": 1}


@pytest.mark.parametrize("above", ["# a b,1\n# c d,2\n", "a b,\nc d,\n"])
def test_with_no_header_no_row_is_a_title(tmp_path, above):
    found = read(tmp_path, above + "e f,3\ng h,4\n", name="a.csv", column="_c0")[1]
    assert found == Counter(["a b", "c d", "e f", "g h"])


def test_a_line_break_in_a_name_is_no_gap_below_a_title(tmp_path):
    content = 'id,"Your comments\n(optional)"\n1-1,Very good\n1-2,Too slow\n'
    assert read(tmp_path, content, name="a.csv")[1] == Counter(["very good", "too slow"])


def test_an_unspaced_sentence_is_no_header_but_an_unspaced_name_is(tmp_path):
    sentence = "这个水壶烧水很快而且非常安静我们都很喜欢\n"
    with pytest.raises(SisgError, match="has a header"):
        read(tmp_path, sentence * 2, name="a.csv")
    assert read(tmp_path, sentence * 2, name="part-0.csv")[0].rows == 2
    assert read(tmp_path, "商品评论内容\n" + sentence * 2, name="a.csv")[0].rows == 2


def test_a_header_alone_is_an_empty_table(tmp_path):
    assert read(tmp_path, "id,text\n\n", name="a.csv")[0].tokens == 0
    assert read(tmp_path, "id\tday\tstars\ttext\n", name="a.tsv")[0].tokens == 0


def test_columns_with_no_header_are_named_as_spark_names_them(tmp_path):
    found = read(tmp_path, "ham\tgo now\nspam\tfree entry\n", name="a.tsv", column="_c1")[1]
    assert found == Counter(["go now", "free entry"])


def test_text_that_starts_after_the_sample_is_not_missed(tmp_path):
    with pytest.raises(SisgError, match=r"several columns of text \(user, comment\)"):
        read(tmp_path, "user,comment\n" + "ann,\n" * 1200 + "bob,hello\n", name="a.csv")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("part-00000-c000.csv", "works well\nthe second row\n"),
        ("a.csv", "would buy again\nthe second row\n"),
        ("a.csv", "Please tell us what you think\nthe first row\n"),
        ("a.csv", "Would you recommend us to a friend?\nthe first row\n"),
        ("a.csv", "Comments of May 2024\ntext\nthe first row\nthe second row\n"),
    ],
)
def test_a_doubtful_header_is_asked_about(tmp_path, name, content):
    with pytest.raises(SisgError, match=f"whether .*{name} has a header.*--no-header"):
        read(tmp_path, content, name=name)
    lines = content.lower().replace("?", "").splitlines()
    assert read(tmp_path, content, name=name, header=False)[1] == Counter(lines)
    assert read(tmp_path, content, name=name, header=True)[1] == Counter(lines[1:])


def test_a_delimiter_and_a_quoted_name_may_be_given(tmp_path):
    content = 'id~"say ""hi"""\n1~a, b; c\n'
    found = read(tmp_path, content, name="a.tab", delimiter="~", column='say "hi"')[1]
    assert found == Counter(["a b c"])


def test_a_long_name_above_text_is_asked_about(tmp_path):
    with pytest.raises(SisgError, match="has a header"):
        read(tmp_path, "Name,Would you recommend us to a friend?\nann,yes I would\n", name="a.csv")


def test_a_message_has_a_bounded_length(tmp_path):
    with pytest.raises(SisgError, match="no column") as caught:
        read(tmp_path, "id," + "x" * 400_000 + "\n1,a\n", name="a.csv", column="y" * 400_000)
    assert len(str(caught.value)) <= 2000


def test_a_total_row_does_not_make_a_column_text(tmp_path):
    assert read(tmp_path, delimited() + "Total,99,\n", name="a.csv")[1] == EXPECTED


def test_an_ambiguous_column_lists_them_and_several_may_feed_a_model(tmp_path):
    table = "id,title,body\n1,a b,c d\n2,,e f\n"
    with pytest.raises(
        SisgError, match=r"several columns of text \(title, body\).*id, title, body"
    ):
        read(tmp_path, table, name="a.csv")
    with pytest.raises(SisgError, match=r"no column 'bodi'. Did you mean body\?"):
        read(tmp_path, table, name="a.csv", column="bodi")
    found = read(tmp_path, table, name="a.csv", column=["title", "body"])[1]
    assert found == Counter(["a b", "c d", "e f"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", delimited() + "1,2024,too,many\n", "line 44: 4 fields, but the header has 3"),
        ("a.csv", delimited() + "99\n", "line 44: 1 fields"),
        ("a.csv", "id,text,stars\n" + "1,a b,5\n" * 9 + "2,cut\nin two,5\n", "line 11: 2 fields"),
        ("b.csv", 'id,text\n1,"Best" kettle\n' + "2,a b\n" * 9, "line 2: a quote is not closed"),
        (
            "a.csv",
            delimited() + '1,2024,"never closed\n2,2024,b\n',
            "line 44: a quote is not closed",
        ),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_a_malformed_record_is_named(tmp_path, monkeypatch, name, content, message):
    shrink_blocks(monkeypatch, 500)
    with pytest.raises(SisgError, match=f"{name}.*{message}"):
        read(tmp_path, content, 3, name, column="text")


def test_samples_are_nested_and_depend_on_neither_the_cluster_nor_the_name(tmp_path, monkeypatch):
    name = "a.txt"
    shrink_blocks(monkeypatch, 2000)
    content = "\n".join(f'"line {number}"' for number in range(4000))
    _, tenth = read(tmp_path, content, name=name, sample=0.1)
    _, half = read(tmp_path, content, name=name, sample=0.5)
    assert 330 < tenth.total() < 470
    assert tenth < half == read(tmp_path, content, 4, f"other-{name}", sample=0.5)[1]


def test_a_last_line_with_no_end_has_the_encoding_of_the_rest(tmp_path):
    content = "id,text\n1,我们 喜欢 读书\n2,学校 专业".encode("gbk")
    assert read(tmp_path, content, name="a.csv", encoding="gbk")[1]["学校 专业"] == 1
