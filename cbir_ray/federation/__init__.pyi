from . import answering as answering
