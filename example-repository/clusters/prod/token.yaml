# Encrypted for a throwaway key that nobody has. Replace this file with your own.
apiVersion: v1
kind: Secret
metadata:
    name: sops-token
stringData:
    token: ENC[AES256_GCM,data:JH/4EB1BWg==,iv:Ok/iMGDDg0HdcQ+3zqa/EzdiOJTUtzzCZqIlWpA/SoQ=,tag:h8Z2SfgcqmI8X+TiJJBvDQ==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBrbEEzRW1XbXBldjdvU0VU
            OHpQUXhma2VKUHByWk9vQkZFMWJmTmZkTWxJCmNxQk93T2xsb3EySHA2Zm9KZW1M
            U214RkFabkZOT1VrT0pTNHZmL3R4encKLS0tIHhicTk3MVFLNTd2SEZRWGlHSVEy
            WElYdjA2ZnBsYy81NmhIUy9zSTJyL2cKhM38S63TJnR0kFnoJuH71TPp4Gm0CUBY
            ZTDjNcROQuv24yuF0mNqovJ9ePHz+St3eiG8FukHsChvz41pbj1RvQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age15gzxey70t7mp07vcy0x42c0722xmpr4f70cgkvsgf2vwa0dmy9xq04quh4
    encrypted_regex: ^(data|stringData)$
    lastmodified: "2026-12-26T10:15:37Z"
    mac: ENC[AES256_GCM,data:3j7aBMuH9In7dvdiuuvz+fCVC/XIHSvBrVlwmZnM+p/sfYKqH0PmRQR66rATw4QzuIaL6lbkdlSxh9MMmtAnl39WKx+uOnBrDBj10NKxQIpGlDLaaPcpyXkzWx6OsRyQJxHek6XYO84ZJVL0r53wh2gKs0fSz+E2R3LXsrxJyuc=,iv:AT8oq/ZH5YF1vwDx/VsCdI4yysR0olPUSGXp8/UDKr4=,tag:c9H6GDqiq/opDr4RrpK0vQ==,type:str]
    version: 3.13.1
