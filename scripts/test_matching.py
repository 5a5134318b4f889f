"""Matching by text, against worked cases, true offsets and brute force."""

import random
import string
import unicodedata
import unittest

from evallib.match.cover import Passage, cover, highlights
from evallib.read.text import normalise, squeeze

LINK = "The reset link lasts for one day only."  # 31 characters without the spaces
ENGLISH = string.ascii_lowercase
CHINESE = "".join(map(chr, range(0x4E00, 0x5200)))


def match(passages, *texts, budgets=()):
    return cover([Passage(text) for text in passages], texts, [""] * len(texts), budgets)


def count(passage, *texts):
    return match([passage], *texts).counts[0]


def marked(passages, text):
    return [text[start:end] for start, end in highlights([Passage(each) for each in passages], text, "")]


class NormaliseTest(unittest.TestCase):
    def test_width_case_and_white_space(self):
        self.assertEqual(normalise(" Ｓtraße\u00a0ﬁne\u3000密码，Cafe\u0301\n"), "strassefine密码,café")

    def test_ascii_follows_the_definition(self):
        text = "".join(map(chr, range(128)))
        squeezed = "".join(unicodedata.normalize("NFKC", text).casefold().split())
        self.assertEqual(squeeze(text), squeezed)
        self.assertEqual(normalise(text), squeezed.translate(dict.fromkeys(b"*_`")))


class RuleTest(unittest.TestCase):
    def test_four_ways_to_cover(self):
        self.assertEqual(count(LINK, f"Note. {LINK.upper()} Ask again."), 31)
        self.assertEqual(count(LINK, "link lasts for"), 12)
        self.assertEqual(count(LINK, "one day only. Ask again."), 11)
        self.assertEqual(count(LINK, "Note. The reset link"), 12)

    def test_parts_count_from_eight_characters(self):
        for seven, eight in (("Note. The rese", "Note. The reset"), ("ay only. Ask", "day only. Ask")):
            self.assertEqual((count(LINK, seven), count(LINK, eight)), (0, 8))
        self.assertEqual((count(LINK, "link las"), count(LINK, "link last")), (0, 8))

    def test_short_passages_match_only_whole(self):
        self.assertEqual(match(["北京", "SSO", "上海"], "首都是北京。上", "海 uses sso").found, (1, 2, 0))

    def test_common_phrases_do_not_count(self):
        for text in ("The reset link is blue.", "Parking is for one day only.", "A link lasts for years."):
            self.assertEqual(count(LINK, text), 0, text)

    def test_near_copies_do_not_count(self):
        rest = "has run several programmes to promote cycling and walking in the old town."
        self.assertEqual(count(f"Lisbon {rest}", f"Madrid {rest}"), 0)
        self.assertEqual(count(f"The city of Lisbon: {rest}", f"The city of Madrid: {rest}"), 0)

    def test_headings(self):
        for heading in ("# Help\n", "Help\r\nAccounts\r\n\r\n", "Help: ", "[Help] ", "Help - ", "【帮助】"):
            self.assertEqual(count(LINK, heading + "lasts for one day only. Ask again."), 19, heading)
            self.assertEqual(count(LINK, heading + "link lasts for one day"), 18, heading)

    def test_a_mark_needs_a_longer_part_than_a_line_break(self):
        self.assertEqual((count(LINK, "Help\nday only. Ask"), count(LINK, "Parking: one day only.")), (8, 0))

    def test_a_heading_adds_nothing_by_chance(self):
        self.assertEqual(count(LINK, "Pink\nlasts for one"), 11)

    def test_a_heading_is_near_the_start(self):
        self.assertEqual(count(LINK, "word " * 200 + "\nfor one day only."), 0)

    def test_sources_must_agree_where_both_are_given(self):
        passages = [Passage(LINK, "a.md"), Passage(LINK, "b.md"), Passage(LINK, "")]
        self.assertEqual(cover(passages, [LINK] * 3, ["c.md", "a.md", ""], []).found, (2, 3, 1))
        self.assertEqual(highlights(passages[:1], LINK, "b.md"), [])

    def test_an_empty_passage_is_refused(self):
        with self.assertRaises(ValueError):
            match([" \n"], "text")


class CoverTest(unittest.TestCase):
    def test_worked_list(self):
        texts = ["Note. The reset link", "", "reset link lasts", f"{LINK} Ask."]
        result = match([LINK, "missing"], *texts, budgets=[10, 32, 1000])
        self.assertEqual((result.found, result.whole, result.counts), ((3, 0), (4, 0), (31, 0)))
        self.assertEqual((result.lengths, result.total), ((31, 7), 38))
        self.assertEqual(result.touching, ((1, (0,)), (3, (0,)), (4, (0,))))
        self.assertEqual(result.covered, (12, 12, 17, 31))
        self.assertEqual((result.returned, result.raw), ((17, 17, 31, 66), (20, 20, 36, 79)))
        self.assertEqual(result.within, (3, 13, 31))  # "The", and then up to the "l" of "lasts"
        self.assertIsInstance(hash(result), int)

    def test_no_results(self):
        result = match([LINK], budgets=[100])
        self.assertEqual((result.found, result.covered, result.within), ((0,), (), (0,)))

    def test_exactly_half_is_found(self):
        self.assertEqual(match(["abcdefghijklmnop", "abcdefghijklmnopq"], "abcdefgh").found, (1, 0))

    def test_overlapping_passages_share_a_results_characters(self):
        result = match([LINK, "reset link", LINK], LINK)
        self.assertEqual((result.covered, result.useful, result.returned), ((71,), (31,), (31,)))

    def test_a_passage_counts_once(self):
        self.assertEqual(match([LINK], LINK * 2, LINK).covered, (31, 31))

    def test_a_chunk_covers_one_of_its_places_in_a_passage(self):
        refrain = "row your boat"
        self.assertEqual(match([f"Go {refrain}, oh {refrain}!"], refrain, refrain, refrain).covered, (11, 22, 22))

    def test_repetitive_text(self):
        self.assertEqual(match(["ab" * 1500], *["ab" * 500] * 3).covered, (1000, 2000, 3000))
        self.assertEqual(count("a" * 500 + "b" + "a" * 400, "a" * 5000), 500)


class HighlightTest(unittest.TestCase):
    def test_ranges_are_raw_ordered_and_merged(self):
        text = "Help\n  one DAY\tonly.  Use SSO now"
        self.assertEqual(marked(["sso", LINK, "day"], text), ["one DAY\tonly.", "SSO"])

    def test_characters_that_normalising_joins_or_splits(self):
        self.assertEqual(marked(["café", "strasse"], "ﬃ Cafe\u0301 an der Straße"), ["Cafe\u0301", "Straße"])
        self.assertEqual(marked(["of", "ish"], "oﬀ a ﬁsh"), ["oﬀ", "ﬁsh"])


class PropertyTest(unittest.TestCase):
    def check_offsets(self, alphabet, headings):
        """Cut a random document anywhere, and work out every figure from where the cuts were made."""
        rng = random.Random(1)

        def dress(span):
            """Each character with its offset in the document; what was added has None."""
            pairs = []
            for offset in span:
                pairs.append((rng.choice([str.upper, str.lower])(document[offset]), offset))
                if rng.random() < 0.15:
                    pairs.append((rng.choice(" \n\t\u3000" if alphabet == CHINESE else " \n\t"), None))
            return pairs

        def spell(pairs):
            return "".join(character for character, _ in pairs)

        for _ in range(150):
            document = rng.choices(alphabet, k=400)
            spans = [range(start, start + rng.randint(8, 90)) for start in rng.sample(range(300), rng.randint(1, 3))]
            size = rng.randint(10, 100)
            starts = range(rng.randrange(size), 400, size - rng.choice([0, size // 3]))
            cuts = [range(start, min(400, start + size)) for start in rng.sample(starts, min(8, len(starts)))]
            chunks = [[(character, None) for character in rng.choice(headings)] + dress(cut) for cut in cuts]
            passages, budget = [spell(dress(span)) for span in spans], rng.randint(1, 500)

            seen, found = [set() for _ in spans], [0] * len(spans)
            touching, covered, useful, within, room = [], [], [0], 0, budget
            for rank, (cut, chunk) in enumerate(zip(cuts, chunks), 1):
                shared = {index: part for index, span in enumerate(spans) if len(part := set(span) & set(cut)) >= 8}
                fresh = [part - seen[index] for index, part in shared.items()]
                for index, part in shared.items():
                    seen[index] |= part
                    if not found[index] and len(seen[index]) >= len(spans[index]) / 2:
                        found[index] = rank
                if shared:
                    touching.append((rank, tuple(shared)))
                covered.append(sum(map(len, seen)))
                useful.append(useful[-1] + len(set().union(*fresh)))
                within += sum(offset in part for part in fresh for _, offset in chunk[:room])
                room = max(0, room - len(chunk))
                lit = [chunk[start:end] for start, end in highlights(list(map(Passage, passages)), spell(chunk), "")]
                self.assertEqual({at for pairs in lit for _, at in pairs} - {None}, set().union(*shared.values()))

            result = match(passages, *map(spell, chunks), budgets=[budget])
            self.assertEqual((result.found, result.touching), (tuple(found), tuple(touching)))
            self.assertEqual((result.covered, result.useful), (tuple(covered), tuple(useful[1:])))
            self.assertEqual((result.counts, result.within), (tuple(map(len, seen)), (within,)))

    def test_true_offsets(self):
        self.check_offsets(ENGLISH, [""])

    def test_true_offsets_behind_headings(self):
        self.check_offsets(ENGLISH, ["", "# Part 1\n", "Guide > Setup (2)\n\nSource: 3\n"])

    def test_true_offsets_in_chinese(self):
        self.check_offsets(CHINESE, ["", "第一章　（总则）\n"])

    def test_repetitive_text_against_every_alignment(self):
        rng = random.Random(2)
        for _ in range(2000):
            unit = rng.choices("ab", k=rng.randint(1, 4))
            passage, chunk = (
                "".join("c" if rng.random() < 0.04 else letter for letter in (unit * 50)[rng.randrange(4) : end])
                for end in (rng.randint(5, 40), rng.randint(5, 40))
            )
            longest = 0
            for shift in range(-len(chunk), len(passage)):
                pairs = list(zip(passage[max(0, shift) :], chunk[max(0, -shift) :]))
                if len(pairs) >= min(8, len(passage)) and all(ours == theirs for ours, theirs in pairs):
                    longest = max(longest, len(pairs))
            self.assertEqual(count(passage, chunk), longest, (passage, chunk))
