"""The part that runs inside Meltano, and logs what each plugin is given as it starts.

It and all that it imports use only the standard library. Nothing here may raise into Meltano.
"""
