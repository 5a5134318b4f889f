"""--docs FOLDER: each text file is a document, under its path."""

import os
import unittest

from evallib.match.reader import FullReader
from evallib.read import documents
from evaluate import Options
from test_support import Case


class FolderTest(Case):
    def setUp(self):
        super().setUp()
        self.docs = self.folder / "docs"
        for name in ("docs/手册", "docs/.git"):
            (self.folder / name).mkdir(parents=True)
        self.write("docs/kettle.md", "\ufeffDescale it,\r\nand rinse twice.")
        self.write("docs/手册/台灯.md", "电池可用六小时。")

    def listed(self):
        found = {}
        others = documents.each(FullReader(Options()), self.docs, lambda doc, each: found.update({doc: each.text}))
        return found, others

    def test_text_files_are_documents_and_the_others_are_named(self):
        self.write("docs/.draft.md", "hidden")
        self.write("docs/.git/HEAD", "hidden")
        self.write("docs/fan.pdf", "%PDF-1.4 in plain letters")
        self.write("docs/logo.png", b"\x89PNG\0")
        self.write("docs/old.txt", "旧文件".encode("gbk"))
        texts = {"kettle.md": "Descale it,\nand rinse twice.", "手册/台灯.md": "电池可用六小时。"}
        self.assertEqual(self.listed(), (texts, ["fan.pdf", "logo.png", "old.txt"]))

    @unittest.skipIf(os.name == "nt", "links need a privilege there")
    def test_links_stay_inside(self):
        (self.docs / "out.md").symlink_to(self.write("docs-private.md", "secret"))
        (self.docs / "up").symlink_to(self.folder)
        (self.docs / "手册" / "loop").symlink_to(self.docs / "手册")
        (self.docs / "in.md").symlink_to("kettle.md")
        os.mkfifo(self.docs / "pipe")
        found, others = self.listed()
        self.assertEqual((list(found), others), (["in.md", "kettle.md", "手册/台灯.md"], ["pipe", "手册/loop"]))

    def test_a_run_of_file_names_is_scored_by_their_text(self):
        labels = [{"query_id": "q", "passages": [{"text": "电池可用六小时", "source": "手册/台灯.md"}]}]
        mean = self.mean(labels, {"q": ["kettle.md", "手册/台灯.md"]}, ["--docs", self.docs])
        self.assertEqual(mean["mrr@10"], 0.5)

    def test_an_empty_folder_is_refused(self):
        self.assertRefused({"q": {"a": 1}}, {"q": ["b"]}, "holds no documents", flags=["--docs", self.docs / ".git"])
