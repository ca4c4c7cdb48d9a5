"""How a second table is joined to the samples."""

import pytest

import lowdim

NAMED, BARE = b"id,x,y\na,1,2\nb,3,5\nc,4,4\nd,0,1\n", b"1,2\n3,5\n4,4\n0,1\n"


def joined(data, metadata, **options):
    table = lowdim.read_table(data, metadata.encode(), **options)
    return {name: list(column) for name, column in table.metadata.items()}


def refusal(data, metadata, **options):
    with pytest.raises(lowdim.Error) as caught:
        joined(data, metadata, **options)
    return caught.value


@pytest.mark.parametrize(
    "text",
    [
        ",soil\nd,v\na,u\nb,u\nc,v\n",
        '"","soil"\n"a","u"\n"b","u"\n"c","v"\n"d","v"\n',
        '"soil"\n"a" "u"\n"b" "u"\n"c" "v"\n"d" "v"\n',
        "soil\na\tu\nb\tu\nc\tv\nd\tv\n",
        "Trial of May\nplot,soil\na,u\nb,u\nc,v\nd,v\n",
        "Trial\nid,soil\na,u\nb,u\nc,v\nd,v\n",
        "soil\nu\nu\nv\nv\n",
    ],
)
def test_one_column_keeps_its_name(text):
    assert joined(NAMED, text) == {"soil": list("uuvv")}


@pytest.mark.parametrize("data", [NAMED, BARE])
@pytest.mark.parametrize("values", [["the", "name", "id", "of"], list("uuvv"), [1, 0, 0, 1], [3, 2, 1, 0.5]])
def test_a_lone_column_goes_by_position(data, values):
    text = "".join(f"{value}\n" for value in values)
    assert joined(data, text) == {"label": values}
    assert joined(data, "word\n" + text) == {"word": values}


@pytest.mark.parametrize("data", [NAMED, BARE])
@pytest.mark.parametrize("text", ["soil\nu\nu\nv\n", "dose\n5\n6\n7\n", "u\nu\nv\n"])
def test_a_lone_column_that_is_short_is_refused(data, text):
    assert refusal(data, text).fixes == []


@pytest.mark.parametrize("corner", ["id", "sample", "plot", ""])
def test_a_repeated_sample_is_named(corner):
    error = refusal(NAMED, f"{corner},soil\na,u\nb,u\nc,v\nd,v\nb,v\n")
    assert (error.code, error.row) == ("duplicate_labels", "b")


def test_samples_with_no_row_can_be_left_out():
    text = "id,soil\na,u\nc,v\n"
    assert refusal(NAMED, text, exclude=["d"]).fixes == [fix := {"exclude": ["d", "b"]}]
    assert joined(NAMED, text, **fix) == {"soil": ["u", "v"]}
    assert refusal(NAMED, "id,soil\np,u\nq,v\n").fixes == []
