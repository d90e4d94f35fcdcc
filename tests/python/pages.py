"""Reads a report's text, and that of its pictures."""

import base64
from html.parser import HTMLParser
from xml.etree import ElementTree


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.pictures = [], "", {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "img":
            attributes = dict(attributes)
            drawing = attributes["src"].removeprefix("data:image/svg+xml;base64,")
            texts = ElementTree.fromstring(base64.b64decode(drawing)).findall(".//{*}text")
            self.pictures[attributes["alt"]] = [text.text for text in texts]

    def handle_data(self, data):
        self.text += data
