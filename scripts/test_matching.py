"""Matching by text, against worked cases, true offsets and brute force."""

import random
import string
import unicodedata
import unittest

from evallib.match.claims import Splitter, Verdict, Witnesses, splitter_of
from evallib.match.cover import Ruling, cover, judged, raw_ranges, share_of, survey
from evallib.read.text import Passage, normalise, squeeze

LINK = "The reset link lasts for one day only."  # 31 characters without the spaces
ENGLISH = string.ascii_lowercase
CHINESE = "".join(map(chr, range(0x4E00, 0x5200)))


HEADED = Splitter(frozenset({"1 lines", "2 lines", "paragraph", "colon", "bracket", "dash"}), overlaps=True)


def match(passages, *texts, budgets=(), splitter=Splitter(overlaps=True)):  # noqa: B008
    found = survey([Passage(text) for text in passages], texts, [""] * len(texts), budgets)
    believed = [ruling for ruling in judged(found, splitter) if ruling.verdict is not Verdict.REJECTED]
    return cover(found, believed, range(len(passages)))


def credulous(passages, *texts, budgets=()):
    """What the texts cover if the longest claim of each is believed."""
    found = survey([Passage(text) for text in passages], texts, [""] * len(texts), budgets)
    rulings = [Ruling(rank, index, claims[0], Verdict.UNCHECKED) for rank, index, claims in found.touches]
    return cover(found, rulings, range(len(passages)))


def count(passage, *texts, **options):
    return match([passage], *texts, **options).counts[0]


def verdicts(passage, *texts, splitter=Splitter()):  # noqa: B008
    """By rank, for the results that share words with the passage."""
    found = survey([Passage(passage)], texts, [""] * len(texts))
    return {ruling.rank: ruling.verdict.name.lower() for ruling in judged(found, splitter)}


def highlights(passages, text):
    parts = [touch.claims[0].part for touch in survey(list(map(Passage, passages)), [text], [""]).touches]
    return raw_ranges(text, [(part.in_chunk, part.in_chunk + part.length) for part in parts])


def marked(passages, text):
    return [text[start:end] for start, end in highlights(passages, text)]


class NormaliseTest(unittest.TestCase):
    def test_width_case_and_white_space(self):
        self.assertEqual(normalise(" Ｓtraße\u00a0ﬁne\u3000密码，Cafe\u0301\n"), "strassefine密码,café")

    def test_ascii_follows_the_definition(self):
        text = "".join(map(chr, range(128)))
        squeezed = "".join(unicodedata.normalize("NFKC", text).casefold().split())
        self.assertEqual(squeeze(text), squeezed)
        self.assertEqual(normalise(text), squeezed.translate(dict.fromkeys(b"*_~`\\")))

    def test_other_text_follows_it_too(self):
        spaces = "".join(filter(str.isspace, map(chr, range(0x3001))))
        generator = random.Random(0)
        for _ in range(300):
            text = "".join(generator.choices(f"{spaces}，：；？！（）…＊_Aeß密ﬁ\u0301\u0338\ud800", k=20))
            self.assertEqual(normalise(text), squeeze(text).replace("*", "").replace("_", ""), ascii(text))


class RuleTest(unittest.TestCase):
    def test_four_ways_to_cover(self):
        self.assertEqual(count(LINK, f"Note. {LINK.upper()} Ask again."), 31)
        self.assertEqual(count(LINK, "link lasts for one day"), 18)
        self.assertEqual(count(LINK, "lasts for one day only. Ask again."), 19)
        self.assertEqual(count(LINK, "Note. The reset link lasts"), 17)

    def test_a_part_needs_sixteen_bytes_or_four_chinese_characters(self):
        self.assertEqual((count(LINK, "Note. The reset link las"), count(LINK, "Note. The reset link last")), (0, 16))
        passage = "重置链接只在一天之内有效。"
        self.assertEqual((count(passage, "请注意。重置链"), count(passage, "请注意。重置链接")), (0, 4))

    def test_a_shorter_part_counts_where_another_result_takes_up_the_passage(self):
        self.assertEqual(count(LINK, "Note. The reset", "link lasts for one day only. Ask."), 31)
        self.assertEqual(count(LINK, "Note. The reset", "lasts for one day only. Ask."), 19)

    def test_typography_and_emphasis_are_folded(self):
        for passage, text in [
            ('It\'s the "fast" well-known way', "It’s the “fast” well‑known way"),
            ("the international tariff", "the inter\u00adnational tar\u200biff"),
            ("press the reset button twice", "press the **reset** _button_ `twice`"),
            ("点击“重置”按钮", "点击「重置」按钮"),
            ("use snake_case (always) in it", r"use ~~snake\_case~~ \(always\) in it"),
            ("press the *reset* button twice", "press the reset button twice"),
        ]:
            self.assertEqual(count(passage, text), len(normalise(passage)), text)

    def test_a_keyword_keeps_its_marks(self):
        self.assertEqual(
            match(["A*", "__init__", "**SSO**"], "a way to initialise sso", "A* in __init__").found, (2, 2, 1)
        )

    def test_short_passages_match_only_whole(self):
        self.assertEqual(match(["北京", "SSO", "上海"], "首都是北京。上", "海 uses sso").found, (1, 2, 0))

    def test_common_phrases_do_not_count(self):
        for text in ("The reset link is blue.", "Parking is for one day only.", "A link lasts for years."):
            self.assertEqual(count(LINK, text), 0, text)

    def test_near_copies_do_not_count(self):
        rest = "has run several programmes to promote cycling and walking in the old town."
        self.assertEqual(count(f"Lisbon {rest}", f"Madrid {rest}"), 0)
        self.assertEqual(count(f"The city of Lisbon: {rest}", f"The city of Madrid: {rest}"), 0)

    def test_a_heading_is_believed_only_of_a_splitter_that_adds_them(self):
        for heading in ("# Help\n", "Help\r\nAccounts\r\n\r\n", "Help: ", "[Help] ", "Help - ", "【帮助】"):
            for body, length in (("lasts for one day only. Ask again.", 19), ("link lasts for one day", 18)):
                self.assertEqual(count(LINK, heading + body, splitter=HEADED), length, heading)
                self.assertEqual(count(LINK, heading + body), 0, heading)

    def test_a_title_may_hold_the_mark_that_ends_it(self):
        self.assertEqual(count(LINK, "Part 2: Help: lasts for one day only.", splitter=HEADED), 19)

    def test_a_heading_adds_nothing_by_chance(self):
        self.assertEqual(count(LINK, "Spark\nlasts for one day only", splitter=HEADED), 18)

    def test_a_heading_is_near_the_start(self):
        self.assertEqual(count(LINK, "word " * 200 + "\nlasts for one day only.", splitter=HEADED), 0)

    def test_sources_must_agree_where_both_are_given(self):
        passages = [Passage(LINK, "a.md"), Passage(LINK, "b.md"), Passage(LINK, "")]
        found = survey(passages, [LINK] * 3, ["c.md", "a.md", ""])
        self.assertEqual(cover(found, judged(found, Splitter()), range(3)).found, (2, 3, 1))
        self.assertEqual(found.elsewhere, {0: (1, "c.md"), 1: (1, "c.md")})

    def test_an_empty_passage_is_refused(self):
        with self.assertRaises(ValueError):
            match([" \n"], "text")


class WitnessTest(unittest.TestCase):
    TAIL = "lasts for one day only. Ask again."

    def test_a_part_alone_is_unchecked(self):
        self.assertEqual(verdicts(LINK, self.TAIL), {1: "unchecked"})

    def test_two_halves_check_each_other(self):
        self.assertEqual(verdicts(LINK, self.TAIL, "Note. The reset link"), {1: "checked", 2: "checked"})

    def test_a_chunk_that_holds_the_passage_shows_what_follows_it(self):
        overlapping = Splitter(overlaps=True)
        self.assertEqual(verdicts(LINK, self.TAIL, f"{LINK} Ask again.", splitter=overlapping)[1], "checked")
        self.assertEqual(verdicts(LINK, self.TAIL, f"{LINK} Then it dies.", splitter=overlapping)[1], "rejected")

    def test_without_overlap_no_text_is_in_two_chunks(self):
        self.assertEqual(verdicts(LINK, self.TAIL, LINK)[1], "rejected")

    def test_one_repeated_sentence_among_clean_cuts_shows_no_overlap(self):
        def claims(*texts):
            return survey([Passage(f"{LINK} Ask again tomorrow.")], texts, [""] * len(texts)).claims()[0]

        clean = claims("Note. The reset link lasts", "for one day only. Ask again tomorrow.")
        overlapping = claims("Note. The reset link lasts", "lasts for one day only. Ask again tomorrow.")
        self.assertTrue(splitter_of([overlapping, clean], []).overlaps)
        self.assertFalse(splitter_of([overlapping, *[clean] * 20], []).overlaps)

    def test_without_overlap_a_part_of_a_longer_true_part_is_from_elsewhere(self):
        found = survey([Passage(LINK)], [self.TAIL], [""])
        (longer,) = survey([Passage(LINK)], ["link lasts for one day only."], [""]).claims()[0]
        for adjoins, verdict in ((True, Verdict.REJECTED), (False, Verdict.UNCHECKED)):
            (ruling,) = judged(found, Splitter(), [Witnesses([longer._replace(adjoins=adjoins)])])
            self.assertEqual(ruling.verdict, verdict)

    def test_a_capital_shows_another_sentence(self):
        self.assertEqual(verdicts(LINK, "Lasts for one day only. Ask again."), {1: "rejected"})


class CoverTest(unittest.TestCase):
    def test_worked_list(self):
        texts = ["Note. The reset link", "", "reset link lasts", f"{LINK} Ask."]
        result = credulous([LINK, "missing"], *texts, budgets=[10, 32, 1000])
        self.assertEqual((result.found, result.counts), ((3, 0), (31, 0)))
        self.assertEqual((result.lengths, result.total), ((31, 7), 38))
        self.assertEqual([share_of(result, 0, limit) for limit in (5, 17, 66)], [0, 12 / 31, 1])
        self.assertEqual(tuple(result.covered), (12, 12, 17, 31))
        self.assertEqual((tuple(result.returned), tuple(result.raw)), ((17, 17, 31, 66), (20, 20, 36, 79)))
        self.assertEqual(result.within, (3, 13, 31))  # "The", and then up to the "l" of "lasts"
        self.assertIsInstance(hash(result), int)

    def test_no_results(self):
        result = match([LINK], budgets=[100])
        self.assertEqual((result.found, tuple(result.covered), result.within), ((0,), (), (0,)))

    def test_exactly_half_is_found(self):
        self.assertEqual(match([ENGLISH + "012345", ENGLISH + "0123456"], ENGLISH[:16]).found, (1, 0))

    def test_overlapping_passages_share_a_results_characters(self):
        result = match([LINK, "reset link", LINK], LINK)
        self.assertEqual((*result.covered, *result.useful, *result.returned), (71, 31, 31))

    def test_a_passage_counts_once(self):
        self.assertEqual(tuple(match([LINK], LINK * 2, LINK).covered), (31, 31))

    def test_a_chunk_covers_one_of_its_places_in_a_passage(self):
        refrain = "row, row, row your boat"
        self.assertEqual(tuple(match([f"Go {refrain}, oh {refrain}!"], *[refrain] * 3).covered), (19, 38, 38))

    def test_repetitive_text(self):
        self.assertEqual(tuple(match(["ab" * 1500], *["ab" * 500] * 3).covered), (1000, 2000, 3000))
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
        floor = 3 if alphabet == CHINESE else 8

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
            covered, useful, within, room = [], [0], 0, budget
            for rank, (cut, chunk) in enumerate(zip(cuts, chunks), 1):
                shared = {index: part for index, span in enumerate(spans) if len(part := set(span) & set(cut)) >= floor}
                fresh = [part - seen[index] for index, part in shared.items()]
                for index, part in shared.items():
                    seen[index] |= part
                    if not found[index] and len(seen[index]) >= len(spans[index]) / 2:
                        found[index] = rank
                covered.append(sum(map(len, seen)))
                useful.append(useful[-1] + len(set().union(*fresh)))
                within += sum(offset in part for part in fresh for _, offset in chunk[:room])
                room = max(0, room - len(chunk))
                lit = [chunk[start:end] for start, end in highlights(passages, spell(chunk))]
                self.assertEqual({at for pairs in lit for _, at in pairs} - {None}, set().union(*shared.values()))

            result = credulous(passages, *map(spell, chunks), budgets=[budget])
            self.assertEqual(result.found, tuple(found))
            self.assertEqual((list(result.covered), list(result.useful)), (list(covered), useful[1:]))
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
            self.assertEqual(credulous([passage], chunk).counts[0], longest, (passage, chunk))
