"""Sentences in which `rock` plainly has one sense or the other."""

MUSIC = "The {} band played loud rock and jazz music on the album in {}."
STONE = "The {} cliffs are made of volcanic rocks and limestone, some {} metres thick."
WHO = ["old", "new", "young", "famous", "local", "small", "great", "northern", "southern", "western"]


def sentences(template, n):
    return [template.format(WHO[i % len(WHO)], 1900 + i) for i in range(n)]
