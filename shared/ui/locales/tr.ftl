## areas

endpoints = Uç noktalar
deliveries = Teslimatlar
undeliverable = Teslim edilemeyenler
event-types = Olay türleri
feed = Akış
overview = Genel bakış
sources = Kaynaklar
tenants = Müşteriler
set-aside = Ayrılan satırlar
jobs = İşler
erasure = Veri silme
activity = Etkinlik
keys = Anahtarlar
reference = API başvurusu

## console/access

role-viewer = İzleyici: okur; veriler ve gizli anahtarlar gizlidir
role-operator = Operatör: ayrıca gösterir, yeniden gönderir ve duraklatır
role-publisher = Yayıncı: yalnızca olay yayımlar
role-admin = Yönetici: her şey
done-key-deleted = Anahtar silindi.
delete-key-question = “{ $name }” anahtarı silinsin mi?
delete-key-warning = Onu kullanan her şey artık reddedilir; oturumları ve portal bağlantıları sona erer. Bu geri alınamaz.
delete-key = Anahtarı sil
result = Sonuç
act-refused = Reddedildi

## console/activity

activity-lead = Son 400 günde kimin bir değişiklik yapmak ya da bir gizli anahtarı veya veriyi görmek istediği.
actor-or-key = Kişi ya da anahtar kimliği
no-activity = Etkinlik yok
no-activity-hint = Hangi API ya da sayfadan gelirse gelsin, değişiklikler ve göstermeler burada görünür.
who = Kim
what = Ne

## console/deliveries

undeliverable-all-lead = Tüm müşterilerin başarısız teslimatları.
retrying-lead = Tüm müşterilerin sonraki denemeyi bekleyen teslimatları; en yakını başta.
no-retrying = Yeniden denenmeyi bekleyen yok
no-retrying-hint = Bir teslimat, başarısız bir deneme ile sonraki arasında burada görünür.

## console/erasure

erasure-lead = Bir kişi ya da sipariş gibi bir konuyu ve iki yöndeki tüm olaylarının verilerini silin.
show-its-events = Olaylarını göster
subject-unknown = Bu konuyu taşıyan olay yok
subject-unknown-hint = Birebir aynı yazılmalıdır. Silme işlemi, hâlâ giden kutusunda olan ya da ayrılan satırları da kapsar.
field-only-tenant = Yalnızca bu müşteri için (isteğe bağlı)
field-only-source = Yalnızca bu kaynak için (isteğe bağlı)
field-only-source-hint = İkisi de boşsa her yerden silinir.
events-of-subject = “{ $subject }” hakkındakiler
sources-not-searched = Bu kaynaklarda arama yapılmadı.
sources-not-searched-hint = Konunun nerede olduğunu belirtmedikleri için silme işlemi olaylarına ulaşmaz. Bunu her birinin ayarlarından belirtin.
erasure-question = “{ $subject }” silinsin mi?
erasure-count = Bu işlem { $events } ile { $rows } siler.
erasure-events = { $n }{ $more } olay
erasure-rows = ayrılmış { $n } satırı
erasure-of-tenant = { $name } müşterisine yayımlananları kapsar.
erasure-of-source = { $name } kaynağının aldıklarını ve kopyalarını kapsar.
erasure-complete = Bu konudaki reddedilmiş istekler de silinir. Bu sayımdan sonra gelenler kalır.
erasure-incomplete = Sayılabilenden fazlası olabilir. Hepsi ve bu konudaki reddedilmiş istekler silinir.
erasure-warning = Olayların kimlikleri kalır, bekleyenler sona erer. Bu işlem geri alınamaz.
invalid-unknown-name = Bu adla bir kayıt yok.

## console/found

where = Nerede
when = Ne zaman

## console/jobs

jobs-lead = Kim başlatmış olursa olsun; kurtarmalar, geçmiş gönderimleri, iptaller, yeniden aktarmalar, yeniden denetimler ve silmeler.
no-jobs = İş yok
no-jobs-hint = Tek bir isteğe sığmayacak kadar uzun işler burada görünür.
job = İş

## console/keys

keys-lead = Her programa ve kişiye kendi anahtarını verin. Bir anahtarı silmek oturumlarını da bitirir. Kurulumun anahtarı yöneticidir ve listelenmez.
role = Rol
expires = Bitiş
never = Hiçbir zaman
make-key = Anahtar oluştur
field-key-name = Ad
field-key-name-hint = Etkinlik kaydında onu kullananın görüneceği ad.
field-key-tenants = Yalnızca bu müşteriler için (isteğe bağlı)
field-key-tenants-hint = Virgülle ayrılır. Boşsa tüm kuruluma erişir.
field-key-days = Geçerli olacağı gün sayısı (isteğe bağlı)
field-key-days-hint = Boşsa süresi dolmaz.

## console/lookup

not-known = Bu kimliği ya da konuyu taşıyan bir şey yok
not-known-hint = Tamamını girin. Hâlâ giden kutusunda olan ya da saklama süresi dolan bir olay bulunmaz. Bir uç noktaya ya da iletiye kendi verdiğiniz ad, müşterisinin Teslimatlar sayfasında bulunur.
with-this-id = Bu kimliği taşıyanlar
lookup-stopped = Bu kimlik yalnızca en yeni bin kadar müşteride ve ayrılan satırda arandı. Daha eskilerine bakılmadı.
with-this-subject = Bu konuyla ilgili olanlar
erase-subject = Bu konuyu sil
found-received = { $source } kaynağından alındı
found-sent = { $tenant } müşterisine gönderildi
found-broadcast = Tüm müşterilere yayınlandı
source = Kaynak
found-endpoint = { $tenant } müşterisinin bir uç noktası
found-set-aside = { $tenant } için ayrıldı

## console/mod

invalid-narrow-key = Konsol için tüm kurulumu okuyabilen bir anahtar gerekir.
invalid-key = Bu API anahtarı değil; ya da süresi dolmuş veya silinmiş.

## console/overview

sending-paused = Gönderim tüm müşteriler için duraklatıldı
sending-paused-effect = Teslimatlar bekletilir ve deneme haklarını tüketmez.
resume-sending = Gönderimi sürdür
all-well = İlgi bekleyen bir şey yok
all-well-detail = Geciken, hata alan ya da bekletilen iş yok; istek reddeden ya da sessiz kalan kaynak da yok.
receiving = Alım
sending = Gönderim
pause-sending = Gönderimi duraklat
finding-overdue = En az { $n } iş beş dakikadan fazla gecikti. Kayıtlı ve yapılacak. İşlevlerde kısıtlama ya da hata arayın; `ulak audit` bunları listeler
finding-set-aside = { $n }{ $more } giden kutusu satırı ayrıldı ve kimseye gönderilmedi
finding-jobs = Son bir günde { $n }{ $more } iş başarısız oldu
finding-breaker = { $tenant } müşterisinin { $address } adresi için devre kesici açık { $waiting }
finding-backlog = { $tenant } müşterisinin { $address } adresi için biriken teslimatlar var { $waiting }
finding-paused = { $tenant } müşterisinin { $address } adresine gidecek teslimatlar duraklatıldığı için bekliyor { $waiting }
finding-hand-offs = { $source } kaynağından { $n }{ $more } olay aktarılamadı; yeniden denenecek
finding-incomplete = Bu sayfanın baktığından fazlası var; başka sorunlar da olabilir. Kalanı her kaynağın ve müşterinin kendi sayfasında
done-holding = Gönderim duraklatıldı.
done-sending = Gönderim sürdürüldü.
finding-waiting = ({ $n }{ $more } bekliyor)
finding-no-endpoint = Bir olay { $when } { $tenant } müşterisini oluşturdu, ancak uç noktası yok. Adının doğru yazıldığını denetleyin
finding-undelivered = { $source } kaynağından { $n }{ $more } olay müşterisinin uç noktalarına ulaşmadı
withdrawing-title = Olayları iptal et
withdrawing-lead = Yayımlanmaması gereken olayları, yayımlanma zamanlarına göre durdurun. Henüz ulaşmamış olanlar hiç gönderilmez. Sınır istemediğiniz alanı boş bırakın.
withdrawing-nothing = İptal edilecek bir şey yok
withdrawing-count = { $n }{ $more } teslimat iptal edilecek
withdrawing-events = { $n }{ $more } olay akıştan çıkarılacak ve geçmiş olaylarla birlikte de gönderilmeyecek.
withdrawing-start = Bunları iptal et
tag = Etiket

## console/received

providers-id = Sağlayıcının kimliği
own-id = Ulak’ın kimliği
body = Gövde
targets = Hedefler
story = Geçmiş
story-fetched = Hiç gelmediği için sağlayıcının listesinden çekildi
story-refused = Geldi, reddedildi ve saklandı
story-arrived = Geldi, kaynağın denetimlerinden geçti ve kaydedildi
story-rechecked = Yeniden denetimden geçti ve kaydedildi
replay-n = { $n }. yeniden aktarma
story-unknown = Ne olduğu kaydedilmemiş
story-not-all = Her hedefe aktarılmadı.
story-not-handed-on = Aktarılmadı.
story-handed-on = Uygulamaya aktarıldı
story-due = Aktarılmayı bekliyor
story-queue = Kuyruk: `{ $url }`
story-attempt-failed = { $n }. aktarma denemesi başarısız oldu:
story-replays = { $n } kez yeniden aktarıldı. İlk aktarım ve son 20 aktarım saklanır.
as-it-arrived = Geldiği hâliyle
download = İndir
received-erased = Gövde ve başlıklar silinmiş
received-erased-hint = Kimlik saklanır; böylece tekrarı yine tanınır.
received-unmasked = Gövde, maskesiz.
received-masked = Gövde; girintili ve kişisel verileri maskelenmiş.
received-hidden = Gövde ne JSON ne de form; gösterilene kadar gizli kalır.
received-headers = Başlıklar. Kimlik bilgileri hiçbir zaman saklanmaz.
received-query = Kaynağın sakladığı sorgu parametreleri.
ended-overtaken = Aynı konunun daha yeni bir olayı zaten aktarılmıştı.
ended-no-route = Kaynağın hiçbir yönlendirmesi bu türü almıyor ya da filtresi eşleşmiyor.
ended-source-deleted = Kaynağı daha önce silindi.
ended-reused = İmzalı baytları daha önce başka bir kimlikle gelmişti; ele geçirilip yeniden gönderilmiş bir istek olabilir.
ended-exhausted = Bir hedef tüm denemeleri reddetti. Hedefi ya da yönlendirmeyi düzeltip yeniden aktarın.
ended-erased = Gövdesi aktarılmadan önce silindi.
ended-refused = Bir hedef bu iletiyi hiçbir zaman almayacak. Hedefi ya da yönlendirmeyi düzeltip yeniden aktarın.
ended-filter-too-costly = Bir yönlendirmenin filtresi bu olay için çok fazla adım gerektirdi; olay hiçbir yere iletilmedi. Filtreyi sadeleştirip yeniden aktarın.
ended-unreadable = Saklanan gövdesi bozulmuş ya da depodan kaybolmuş.
done-ended = Bu arada sonuçlanmıştı; başka bir şey yapılmadı.
done-replayed = Şimdi aktarılmak üzere sıraya alındı.
copy-failed = Teslim edilmedi
copy-not-taken = Hiçbir uç nokta almadı
copy-not-taken-hint = Müşterinin hiçbir uç noktası bu olayı almıyor. Bir uç nokta ekleyin ya da türlerini veya filtresini düzeltin, sonra yeniden aktarın.
copy-missing = Kopyası yok
copy-missing-hint = Müşteride bu olay yok. Ayrılmış, silinmiş ya da süresi dolmuş.
copy-of = { $tenant } için teslimatlar
see-the-copy = Müşterinin olayı
story-forwarded = Aktarıldı. Bir müşteriye ulaşıp ulaşmadığını yukarıdaki teslimatlar gösterir
done-not-twice = Hâlâ müşteriye doğru yolda olduğu için yeniden aktarılmadı.

## console/reference

reference-lead = `{ $url }` adresine `Authorization: Bearer` ve API anahtarıyla JSON gönderin. Hatalar RFC 9457 biçimindedir; geçersiz girdi 422 döner ve alanı belirtir. Aşağıdaki başvuru İngilizcedir.
openapi = OpenAPI belgesi

## console/refusals

no-refusals = Hiçbir şey reddedilmedi
no-refusals-hint = İmzası yanlış, zaman damgası eski ya da adresi yasak olan istekler bir hafta boyunca burada görünür.
refusals-kept = Her günün ilk { $n } reddedilen isteği, en çok 1 GiB olmak üzere, bir hafta saklanır.
refusals-not-kept = Bu kaynak artık reddedilen istekleri saklamıyor.
recheck-effect = Gizli anahtar ya da ayar düzeltildikten sonra yeniden denetim, gerçek olanları olaya dönüştürür.
recheck = Yeniden denetle
refusals-sample = Son haftadan bir örneklem. Gövdeyi göstermez; başlıkların yalnızca adlarını gösterir.
sender = Gönderen
n-like-it = Bunun gibi { $n } tane
refusal-source_unknown = Böyle bir kaynak yok.
refusal-token_wrong = Adresteki anahtar yanlış.
refusal-source_closed = Kaynak kapalı.
refusal-address_not_allowed = Göndericinin adresi izin verilenler arasında değil.
refusal-origin_secret_wrong = İstek sizin vekil sunucunuzdan geçmemiş.
refusal-body_too_large = Gövde sınırı aşıyor.
refusal-batch_too_large = İstekte çok fazla olay var.
refusal-form_too_large = Form sınırı aşıyor.
refusal-body_missing = İsteğin gövdesi yok.
refusal-claims_missing = Kaynak, göndericisini ayıran bilgileri belirtmiyor.
refusal-body_damaged = Gövde okunamadı.
refusal-rate_limited = Kaynağın hız sınırına ulaşıldı.
refusal-secret_missing = Kaynağın henüz gizli anahtarı yok.
refusal-secret_unusable = Kaynağın gizli anahtarı kullanılamıyor.
refusal-signature_unconfirmed = İmza en yeni gizli anahtarla denetlenemedi.
refusal-signature_missing = İstekte imza yok.
refusal-signature_malformed = İmza sağlayıcının biçiminde değil.
refusal-signature_wrong = İmza gizli anahtarla eşleşmiyor.
refusal-timestamp_stale = İmzalanan zaman şu andan çok uzak.
refusal-claim_wrong = Erişim anahtarı bu kaynak için değil.
refusal-topic_not_allowed = Konu, kaynağın konuları arasında değil.
refusal-certificate_foreign = Sertifika SNS’e ait değil.
refusal-keys_unreachable = Göndericinin anahtarları alınamadı.
refusal-subscription_unconfirmed = Abonelik onaylanamadı.
refusal-unavailable = Ulak’ın ihtiyaç duyduğu bir hizmete ulaşılamadı.

## console/replay

replay-count = { $n }{ $more } olay aktarılacak
replay-everything = Bir arama yapılmadı; bu, kaynağın sakladığı her şeydir.
replay-effect = Uygulama, daha önce aldıklarını yeniden aktarma işaretiyle bir kez daha alır. Bekleyenler şimdi ve tek sefer gider. Silinenler dahil edilmez; özellikle aramadıysanız bekletilenler de edilmez.
replay = Yeniden aktar

## console/sent

occurred = Gerçekleşme
sequence = Sıra numarası
sent-thin = verisi olmadan gönderildi
story-test = Test olarak oluşturuldu
story-broadcast = Bu müşteriye yayınlandı
story-outbox = Giden kutusundan alındı
story-untold = Önceki { $n } deneme, her teslimatın kendi sayfasında
story-attempt = { $n }. deneme: { $url }
story-scheduled = Zamanı gelene kadar saklanıyor
tags = Etiketler
scheduled-for = Planlanan zaman
variant-data = { $version }. sürümdeki verisi
not-due-yet = Zamanı henüz gelmedi
not-due-yet-hint = Müşterinin o zamanki uç noktalarına gider.
went-nowhere = Teslimatı yok
went-nowhere-hint = O sırada hiçbir uç nokta onu almadı. Olay hâlâ müşterinin akışında.
data-erased = Veri silinmiş
data-erased-hint = Kimlik saklanır; bu yüzden yeniden yayımlanamaz.

## console/set_aside

set-aside-lead = Bir kuralı çiğneyen giden kutusu satırları. Eksiksiz saklanırlar ve kimseye gönderilmediler.
no-rows = Ayrılan satır yok
no-rows-hint = Biçimi bozuk olan ya da türünün şemasına uymayan satırlar, nedeniyle birlikte burada görünür.
event-and-tenant = Olay ve müşteri
done-published = Satır yeniden giden kutusunda.
done-discarded = Satır silindi.
row-reason = `{ $field }` alanı bir kurala uymuyor:
publish-all-again = Hepsini yeniden yayımla
rows-question = { $n }{ $more } satır yeniden yayımlansın mı?
rows-effect = Artık geçerli olan her satır müşterisine gönderilir. Diğerleri burada kalır.

## console/set_aside_row

row-lead = Bir şema reddettiyse şemayı düzeltip yeniden yayımlayın. Aksi hâlde düzeltilmiş bir satır yazın; bu kimlik başka bir olaydaysa yeni bir kimlikle.
publish-again = Yeniden yayımla
row-still-refused = Yayımlanmadı; burada kalıyor
the-row = Satır
row-hidden = Gösterilene kadar gizli
row-hidden-hint = Kişisel veri içerebilir.
discard = Bu satırı sil
discard-warning = Bu tek kopyadır. Kimseye gönderilmez ve geri getirilemez.
discard-for-good = Kalıcı olarak sil

## console/sign_in

sign-in = Giriş yap
link-expired = Bu bağlantı artık çalışmıyor. Bir anahtarla giriş yapın ya da yeni bir bağlantı oluşturun.
sign-in-heading = Konsola giriş yapın
field-key = API anahtarı
field-key-hint = Yönetim API’sini çağıran anahtar.
or-run-console = ya da `ulak console` komutunu çalıştırın

## console/source

replay-these = Bunları yeniden aktar
size = Boyut
received = Alınma
no-type = Türü yok
no-events = Henüz bir şey gelmedi
no-events-hint = Yukarıdaki adresi sağlayıcıya verin. Zaten gönderiyorsa Reddedilenler’e bakın.

## console/source_form

signed-time = İmzalı zaman
within-seconds = { $n } saniye içinde
signs-no-time = Sağlayıcı zaman imzalamaz
order = Sıra
order-checked = Geride kalan olaylar aktarılmaz
order-unchecked = Denetlenmez
reconciliation = Mutabakat
reconciled = En son { $when } çalıştı; şimdiye kadar { $n } olay getirdi
not-run-yet = Henüz çalışmadı
off = Kapalı
add-source-lead = Sağlayıcıya vereceğiniz bir adres alırsınız. Sağlayıcı gizli anahtarı sonradan gösteriyorsa o zaman girin.
field-source-name = Ad
field-source-name-hint = Adresin ve her iletinin parçasıdır; değiştirilemez.
choose = Seçin
part-proof = header, jwt ve aws-sns sağlayıcıları için
field-header-name = Gizli anahtarı taşıyan başlık
field-jwks = Yayıncının anahtarlarının adresi (JWKS)
field-issuer = Yayıncı
field-audience = Hedef kitle
field-topics = SNS konuları
field-topics-hint = ARN’leri, her satıra bir tane.
field-subject = Konunun yeri (isteğe bağlı)
field-subject-hint = `/data/customer` gibi bir JSON işaretçisi. Olaylar buna göre bulunabilir ve silinebilir.
field-silence = Saniye olarak en uzun sessizlik (isteğe bağlı)
field-silence-hint = Daha uzunu bir bildirim doğurur.
part-kept = Saklananlar ve gösterilenler
field-keep-refused = Her gün saklanan reddedilmiş istek sayısı
field-keep-refused-hint = Boşsa 10.000. Günde en çok 1 GiB saklanır.
field-keep-query = Saklanacak sorgu parametreleri
field-keep-query-hint = Virgülle ayırın.
field-mask = Ayrıca maskelenecekler
field-mask-hint = JSON işaretçileri, her satıra bir tane.
field-allowed-ips = İzin verilen adresler
field-allowed-ips-hint = Virgülle ayrılmış adresler ve CIDR aralıkları. Boşsa tümüne izin verilir.
field-rate = Saniyedeki istek sayısı
field-rate-hint = Boşsa sınır yoktur.
field-tolerance = İmzalı zaman için saniye olarak tolerans
field-tolerance-hint = Boşsa sağlayıcınınki geçerlidir.
part-own-secret = Secrets Manager’daki kendi gizli anahtarınızı kullanın
field-secret-arn = ARN’si
field-secret-arn-hint = Kurulumun `ExtraSecretArns` listesinde olmalıdır.
field-secret-key = İçindeki anahtar adı
field-secret-key-hint = Anahtar/değer biçimindeyse.
source-more = Kendi imza şemanız, sıralama ve mutabakat `ulak apply` ya da API ile ayarlanır.
done-source = Kaynak eklendi. Adresini sağlayıcıya verin.
unchanged = Değişmesin
field-new-secret = Yeni gizli anahtar (isteğe bağlı)
field-new-secret-hint = Sağlayıcıyı değiştiriyorsanız girin. Eskisi bir gün daha geçerli kalır.
delete-source = Kaynağı sil
delete-source-effect = Adresi çalışmaz olur ve olayları silinir.
delete-source-question = “{ $name }” kaynağı silinsin mi?
delete-source-warning = Adresi 404 yanıtı verecek. Henüz aktarılmamış olanlar dahil bütün olayları silinir. Bu geri alınamaz.
done-source-deleted = Kaynak silindi; olayları da siliniyor.
done-unchanged = Hiçbir şey değişmediği için kayıt yapılmadı. Bütün olayları alan bir yönlendirme için tür olarak * yazın.

## console/source_head

source-closed = Bu kaynak kapalı; URL’si 404 yanıtı verir. Aldığı olaylar saklanır.
unsigned = Bu gönderici hiçbir şeyi imzalamaz; tek kimlik bilgisi URL’dir. Gizli tutun.

## console/source_routes

routes-lead = Yönlendirmeler sırayla denenir. Hiç yoksa her olay uygulamanın kuyruğuna gider. Varsa, hiçbirinin almadığı olay yok sayılır.
new-route = Yeni bir yönlendirme
route-n = { $n }. yönlendirme
field-route-types = Türler
field-route-types-hint = Virgülle ayırın. `invoice.*` bir aileyi, `*` tümünü kapsar.
field-route-target = Hedef
field-route-target-hint = Bir kuyruğun URL’si, bir konunun ya da veri yolunun ARN’si veya `tenant:acme`. Boşsa uygulamanın kuyruğu.
field-route-filter = Yalnızca eşleşen olaylar (isteğe bağlı)
field-route-filter-hint = İletiye uygulanan bir EventBridge deseni.
field-route-position = Sıra numarası
route-continues = Sonraki yönlendirmeleri de dene
route-remove = Bu yönlendirmeyi kaldır

## console/source_secret

no-secret = Bu kaynağın gizli anahtarı yok
no-secret-hint = Sağlayıcısı kimliğini başka bir yolla kanıtlar.
kept-as = Saklandığı yer
secret-is-yours = Bu sizin kendi gizli anahtarınız. Secrets Manager’da değiştirin.
field-secret = Sağlayıcının gizli anahtarı
field-secret-hint = Sağlayıcının gösterdiği gibi yapıştırın. Bir daha gösterilmez.
set-secret = Gizli anahtarı kaydet

## console/sources

sources-lead = Her biri, kendi adresi olan bir sağlayıcı hesabıdır.
add-source = Kaynak ekle
no-sources = Henüz kaynak yok
no-sources-hint = Bir tane ekleyin, sonra adresini sağlayıcıya verin.
provider = Sağlayıcı
last-event = Son olay
url-only = Tek kimlik bilgisi URL
refusals = Reddedilenler
routes = Yönlendirmeler
secret = Gizli anahtar
finding-refused = { $source } dünden beri en az { $n } isteği reddetti; bunlardan biri { $when }
finding-silent = { $source } beklenenden uzun süredir sessiz. Sessizlik { $when } başladı
finding-not-handed-on = { $source } kaynağından { $n }{ $more } olay aktarılamadı
finding-held-events = { $source } kaynağından { $n }{ $more } olay kararınız için bekletiliyor
done-secret = Gizli anahtar kaydedildi. Eskisiyle reddedilen istekler varsa yeniden denetim onları geri getirir.

## console/tenants

tenants-lead = Olay gönderdiğiniz müşteriler.
tenant-search = Adın ya da kimliğin bir kısmı
notices = E-posta bildirimleri
first-seen = İlk görülme
has-email = Adresi var
no-tenants = Henüz müşteri yok
no-tenants-hint = Bir müşteri; ilk uç noktası, olayı ya da portal bağlantısıyla oluşur.
add-tenant = Müşteri ekle
field-tenant-name = Ad
field-tenant-name-hint = Uygulamanızın olay yayımlarken bu müşteri için kullandığı ad, örneğin `acme`. Sonradan değiştirilemez.
field-tenant-title = Sayfalarındaki başlık (isteğe bağlı)
done-tenant = Müşteri eklendi.

## layout

copy = Kopyala
copied = Kopyalandı
skip = İçeriğe geç
console = Konsol
webhooks-for = { $name } için webhook’lar
whole-stack = Tüm kurulum
lookup-label = Kimlik ya da konu ara
menu-main = Ana menü
sign-out = Çıkış yap
tenant = Müşteri
open-portal = Portalını aç

## pages/badge

delivered = Teslim edildi
failed = Başarısız
cancelled = İptal edildi
held = Bekletiliyor
retrying = Yeniden deneniyor
pending = Sırada
no-reply = Yanıt yok
failing = Hata veriyor
active = Etkin
paused = Duraklatıldı
disabled = Devre dışı
suspended = Askıda
processed = İşlendi
stale = Eskimiş
ignored = Yok sayıldı
running = Sürüyor
finished = Bitti

## pages/chart

range-day = 24 saat
range-week = 7 gün
chart-hand-offs = Uygulamaya aktarımlar
chart-hand-offs-hint = Yaklaşık sayıdır. Sonuçlanmış olanlar. Reddedilen istekler ve bekleyen olaylar dahil değildir.
chart-hand-off-time = Ortalama aktarım süresi
chart-hand-off-time-hint = Başarılı olanlarda, varıştan uygulamaya kadar.
chart-attempts = Teslimat denemeleri
chart-attempts-hint = Yaklaşık sayıdır. Her yeniden deneme sayılır. Bekletilen teslimatlar dahil değildir.
chart-response-time = Ortalama yanıt süresi
chart-response-time-hint = Yanıt alan denemelerde.
percent = %{ $n }
n-succeeded = { $n } başarılı
n-failed = { $n } başarısız
now = Şimdi

## pages/deliveries

deleted-endpoint = Silinmiş bir uç nokta
reason-exhausted = Tüm denemeler başarısız oldu
reason-exhausted-hint = Nedeni aşağıdaki yanıtlarda. Sunucuyu düzeltip yeniden gönderin.
reason-refused = Sunucu reddetti
reason-refused-hint = Yönlendirmeler ve çoğu 4xx yanıtı yeniden denenmez. Adresi, gizli anahtarı ve varsa kimlik bilgilerini kontrol edip yeniden gönderin.
reason-gone = Sunucu 410 Gone yanıtı verdi
reason-gone-hint = Bu yanıt, artık olay gönderilmemesini ister. Uç noktayı yeniden etkinleştirip tekrar gönderin.
reason-inactive = Uç nokta etkin değildi
reason-inactive-hint = Etkinleştirin, sonra bunu yeniden gönderin ya da kaçırdıklarının tümünü kurtarın.
reason-paused = Duraklatma çok uzun sürdü
reason-paused-hint = Duraklatma bir teslimatı sonsuza dek bekletemez. Sürdürün, sonra bunu yeniden gönderin ya da başarısız olanların tümünü kurtarın.
reason-breaker = Sunucu çok uzun süre kapalı kaldı
reason-breaker-hint = Süresi dolana kadar bekletildi. Sunucu açılınca yeniden gönderin.
reason-address = Bu adrese izin verilmiyor
reason-address-hint = Olaylar yalnızca HTTPS ile, herkese açık adreslere gider.
reason-unsigned = İmzalanamadı
reason-unsigned-hint = Gizli anahtarı ya da özel başlıkları bizim tarafımızda okunamıyor. Bunları yeniden girip tekrar gönderin.
reason-ours = Bizim tarafımızda hata oluştu
reason-ours-hint = Sorun sizin sunucunuzda değil; bize bildirildi.
reason-script-failed = Dönüşümü başarısız oldu
reason-script-failed-hint = Betiği düzeltmek bize düşüyor; bize bildirildi.
reason-script-cancelled = Dönüşümü iptal etti
reason-script-cancelled-hint = Uç noktanın betiği bu olayı göndermemeyi seçti.
reason-deleted = Uç nokta silindi
reason-deleted-hint = Gönderileceği bir yer yok.
reason-erased = Olayın verisi silindi
reason-erased-hint = Gönderilecek bir şey kalmadı.
reason-cancelled = İptal edildi
reason-cancelled-hint = Biri bunu göndermemeyi seçti. Hiçbir kurtarma onu göndermez, ancak buradan yeniden gönderebilirsiniz.
cause-dns = Adresteki alan adı bulunamadı. Yazımını ve herkese açık bir DNS kaydı olduğunu kontrol edin.
cause-refused = Bu adreste dinleyen bir şey yok. Sunucunun çalıştığını ve bağlantı noktasını kontrol edin.
cause-timeout = Zamanında yanıt gelmedi. Güvenlik duvarını kontrol edin ve uzun işlere başlamadan önce yanıt verin.
cause-expired = Sunucunun sertifikasının süresi dolmuş ya da henüz başlamamış. Sertifikayı yenileyin.
cause-other-name = Sunucunun sertifikası başka bir alan adına ait. Adresi ya da sertifikayı değiştirin.
cause-untrusted = Sunucunun sertifikasına güvenilmiyor. Zincirin tamamını sunun ya da uç nokta ayarlarına kendi sertifika otoritenizi veya kendinden imzalı sertifikanızı girin.
cause-tls = TLS bağlantısı kurulamadı. Bağlantı noktasının TLS 1.2 ya da 1.3 konuştuğunu ve istemci sertifikası isteyip istemediğini kontrol edin.
cause-forbidden = Adres herkese açık bir HTTPS adresi olmadığı için hiçbir şey gönderilmedi. Adresi ve DNS kayıtlarını kontrol edin.
cause-unsupported = Sunucunun sertifikası doğrulanamayan bir biçimde. SHA-256 ile, sürüm 3 bir sunucu sertifikası olarak yeniden oluşturun.
cause-client-certificate = Sunucu, güvendiği bir istemci sertifikası istiyor. Uç nokta ayarlarına bir sertifika girin.
cause-renegotiation = Sunucu TLS’yi yeniden müzakere etmek istedi; bu desteklenmiyor. İstemci sertifikasını bağlantının başında, tüm sunucu için istemesini sağlayın.
cause-token-server = Belirteç sunucunuz kapalı, yavaş ya da erişilemez durumda. Sunucuyu ve uç nokta ayarlarındaki belirteç adresini kontrol edin.
cause-token-refused = Belirteç sunucunuz belirteç vermedi. İstemci kimliğini, parolasını, kapsamı ve audience gibi bir parametre gerekip gerekmediğini kontrol edin.
cause-token-unusable = Belirteç sunucunuzun yanıtında bearer belirteci yoktu. Belirteç adresini kontrol edin.
cause-connection = Yanıt gelmeden bağlantı koptu. Sunucuyu ve önündeki bileşenleri denetleyin.

## pages/editing

invalid-changed-meanwhile = Siz formu açtıktan sonra bunu başkası değiştirdi. Onun değerinin yerine sizinkini koymak için yeniden kaydedin.

## pages/form

invalid-number = Yalnızca rakamlarla bir tam sayı girin.
invalid-time = 2026-01-31 09:30 gibi bir tarih ve saat girin.
invalid-span = Bitiş, başlangıçtan önce olamaz.
invalid-choice = Sunulanlardan birini seçin.

## pages/navigation

invalid-cursor = Listede böyle bir konum yok. Listeyi yeniden açın.
search-stopped = Arama { $time } anında durdu. Ötesine henüz bakılmadı.

## pages/problems

problem-shut-out = Bağlantınızın ya da oturumunuzun süresi doldu. { $product } uygulamasına dönüp webhook ayarlarını yeniden açın.
problem-forbidden = Anahtarınız ya da bağlantınız buna izin vermiyor, bu yüzden hiçbir şey değişmedi. Onu size veren kişiye başvurun.
problem-no-page = Bu adreste bir sayfa yok.
problem-inactive = Uç nokta duraklatılmış, devre dışı bırakılmış ya da askıya alınmış, bu yüzden hiçbir şey gönderilmedi. Kendi sayfasından sürdürüp yeniden deneyin.
problem-arrived = Teslimat yerine ulaşmış, bu yüzden iptal edilecek bir şey yok.
problem-deleted = Uç nokta silinmiş, bu yüzden bunun gönderileceği bir yer yok.
problem-erased = Olayın verisi silinmiş, bu yüzden gönderilecek ya da gösterilecek bir şey yok.
problem-name-taken = Bu ad kullanımda. Başka bir ad seçin.
problem-rotating = Bir anahtar yenileme zaten sürüyor. Yenisini başlatmadan önce onu bitirin.
problem-form-size = Form 1 MiB sınırını aşıyor ya da yarıda kesildi. Hiçbir şey değişmedi.
problem-under-way = Başka bir değişiklik hâlâ sürüyor. Birazdan yeniden bakın.
problem-ours-team = Ulak bunu tamamlayamadı. Yeniden deneyin; nedeni api işlevinin günlüğünde yazıyor.
problem-ours = Sorun bizim tarafımızda. Birazdan yeniden deneyin.
problem-invalid = Bu değer kabul edilmedi.
problem-not-found = Silinmiş ya da saklama süresini aşmış olabilir. Adresi kontrol edin.
heading-new-link = Yeni bir bağlantı gerekiyor
heading-not-found = Bulunamadı
heading-refused = İşlem yapılamadı
heading-failed = Bir şeyler ters gitti
problem-stale = O sayfa güncel değildi: açıldığından beri bu kayıt değişmiş. Hiçbir şey yapılmadı. Sayfayı yenileyip yeniden karar verin.
problem-indexing = Eski olaylar hâlâ konularına göre listeleniyor; şimdi yeniden aktarmak bazılarını atlar. Hiçbir şey aktarılmadı. Birazdan yeniden deneyin.

## pages/session

problem-other-site = Bu form başka bir siteden gönderildi, bu yüzden hiçbir şey değişmedi.

## pages/visit

problem-other-session = Bu form bu oturuma ait değil, bu yüzden hiçbir şey değişmedi. Sayfayı yenileyip yeniden deneyin.
limits-reading = Burayı görebilirsiniz ama hiçbir şeyi değiştiremezsiniz.
limits-operating = Verileri gösterebilir, yeniden gönderebilir, duraklatabilir ve sürdürebilirsiniz. Ayarlar ve gizli anahtarlar için yönetici gerekir.

## pages/words

in-a-moment = birazdan
just-now = az önce
seconds = { $n } sn
minutes = { $n } dk
hours = { $n } sa
days = { $n } gün
from-now = { $span } sonra
ago = { $span } önce
number = { $n }{ $more }
millis = { $n } ms

## parts/chart

chart-empty = Bu dönemde hiç olmadı.
chart-succeeded = başarılı
chart-label = Zaman içinde: { $title }. Sayılar aşağıdaki tabloda.
chart-table = Tablo olarak göster. Saatler UTC’dir.
succeeded = Başarılı
average = Ortalama

## parts/deliveries

event = Olay
endpoint = Uç nokta
status = Durum
why = Neden
attempts = Denemeler
created = Oluşturulma
action = İşlem
n-attempts = { $n } deneme
next-when = Sonraki { $when }
resend = Yeniden gönder

## parts/findings

needs-attention = İlgi bekleyenler

## parts/macros

check-the-form = İşlem tamamlanmadı. Yazdıklarınız hâlâ burada.
search-on = Aramayı sürdür
pages = Sayfalar
first-page = İlk sayfa
next-page = Sonraki sayfa
end-of-list = Liste burada bitiyor
no-match = Eşleşen bir şey yok
clear-filters = Filtreleri temizle
from-utc = Başlangıç (UTC)
mask-again = Yeniden gizle
reveal = Göster
only-the-start = Yalnızca başı gösteriliyor.
redirected = Şuraya yönlendiriyor: `{ $location }`. Yönlendirmeler izlenmez; uç noktanın adresini bu yapın.
overlap-day = Eskisi 24 saat geçerli kalsın
overlap-hour = Eskisi 1 saat geçerli kalsın
overlap-week = Eskisi 7 gün geçerli kalsın
overlap-none = Eskisi hemen iptal edilsin
from = Başlangıç
until = Bitiş
any-time = Her zaman
last-hour = Son bir saat
last-day = Son 24 saat
last-week = Son 7 gün
published-from = İlk yayımlanma
no-limit = sınır yok
recent-jobs = Son işler
done-shown-once = Bu yalnızca bir kez gösterilir. Kopyalamadıysanız kaldırıp yenisini oluşturun.

## portal/control

done-cancelled = İptal edildi; gönderilmeyecek.
done-cancelling = İsteği şu an yolda ve yine de ulaşabilir. Başka deneme yapılmayacak.
backfill-title = Geçmiş olayları gönder
backfill-lead = Bu uç noktanın bugünkü ayarlarıyla alacağı ve henüz almadığı saklı olayları gönderin. Sınır koymamak için alanı boş bırakın.
backfill-nothing = Gönderilecek bir şey yok
backfill-count = { $n }{ $more } olay gönderilecek
backfill-start = Gönder
cancelling-title = Teslimatları iptal et
cancelling-lead = Bu uç noktanın bekleyen ve başarısız teslimatlarını, olaylarının yayımlandığı zamana göre iptal edin. Sınır koymamak için alanı boş bırakın.
cancelling-nothing = İptal edilecek bir şey yok
cancelling-count = { $n }{ $more } teslimat iptal edilecek
cancelling-start = İptal et

## portal/delete

delete-question = Bu uç nokta silinsin mi?
delete-warning = `{ $url }` adresine artık hiçbir şey gönderilmeyecek ve bekleyen teslimatları iptal edilecek. Bu işlem geri alınamaz.
delete-endpoint = Uç noktayı sil
keep-it = Geri dön

## portal/deliveries

undeliverable-lead = Siz istemedikçe bunlar yeniden denenmez. Birini yeniden gönderin ya da topluca kurtarın.
deliveries-lead = Neyin gönderildiği ve sunucunuzun ne yanıt verdiği.
id-or-subject = Kimlik ya da konu
type = Tür
search = Ara
indexing = Eski olaylar hâlâ konularına göre listeleniyor; bazıları eksik olabilir. Birazdan yeniden arayın.
no-undeliverable = Teslim edilemeyen yok
no-undeliverable-hint = Son denemesi başarısız olan ya da uç noktası etkin olmayan teslimatlar buraya düşer.
no-deliveries = Henüz teslimat yok
no-deliveries-hint = Uç noktalarınıza gönderilen her olay, tüm denemeleriyle burada görünür.
search-scope = Arama; bir olayın, teslimatın ya da uç noktanın tam kimliğini veya bir olayın tam konusunu alır. Verinin içine bakmaz.
all = Tümü
not-json = JSON değil; siz gösterene kadar gizli kalır.
event-data = Olay verisi
event-data-only = Olay verisi (gönderilen gövde bilinmiyor)
request-body = İstek gövdesi
request-body-of = İstek gövdesi ({ $n } deneme: { $numbers })
done-resent = Sıraya alındı; uç noktanın sınırları izin verir vermez gönderilir.
done-already = Zaten gönderilmişti ya da yoldaydı; bu yüzden ikinci kez gönderilmedi.

## portal/delivery

cancel-delivery = Teslimatı iptal et
send-now = Şimdi gönder
resend-failed = Daha önce ulaştı, ancak son yeniden gönderim ulaşmadı
is-held = Bekletiliyor
is-held-why = Bir sınır, devre kesici ya da duraklatma engel oluyor. Bu, deneme haklarını tüketmez.
endpoint-now = Uç nokta (şimdiki hâli)
event-id = Olay kimliği
delivery-id = Teslimat kimliği
subject = Konu
masked = Gösterilene kadar gizli
next-attempt = Sonraki deneme
never-sent = Hiç gönderilmedi
never-sent-hint = Hiçbir istek yapılmadı.
no-attempt = Henüz deneme yok
no-attempt-hint = Sonuç burada görünecek.
attempts-unknown = Denemeleri kayıtlarda yok
attempts-unknown-hint = Denemeler yapıldı, ancak kayıtlarının süresi dolmuş ya da kaydedilememiş.
attempt-n = { $n }. deneme
request = İstek
to-url = Hedef: { $url }
address-unknown = Adresi kaydedilmemiş.
reply = Yanıt
reply-empty = Gövdesi boştu.
reply-not-for-role = Rolünüz yanıtları göstermiyor.
reply-erased = Gövdesi silinmiş.
byte-for-byte = Baytı baytına.
body-masked = Girintili; kişisel veriler burada ve yanıtlarda maskelenmiştir.
body-erased = Gövde silinmiş
body-erased-hint = Yalnızca teslimat kaydı kaldı.

## portal/endpoint

traffic = Trafik
period = Dönem
test-type = Test olayının türü
send-test = Test olayı gönder
nothing-sent = Buraya henüz bir şey gönderilmedi
nothing-sent-hint = İsteği ve sunucunuzun yanıtını görmek için bir test olayı gönderin.
all-deliveries = Tüm teslimatlar
details = Ayrıntılar
also-known-as = Diğer adı
transformation = Dönüşüm
has-script = Her isteği bizim bir betiğimiz biçimlendirir
authentication = Kimlik doğrulama
has-oauth = OAuth 2; belirteçler şuradan alınır: { $url }
has-basic = Kullanıcı adı ve parola
has-client-certificate = İstemci sertifikası sunulur.
has-authority = Kendi sertifika otoritenize güvenilir.
timeout = Zaman aşımı
retries = Yeniden denemeler
limits = Sınırlar
n-at-once = Aynı anda { $n } istek
n-a-second = saniyede { $n }

## portal/endpoint_extras

invalid-stars = Yıldızlar gizli değerin tamamını temsil eder. Değeri korumak için onlara dokunmayın ya da yerlerine yeni değerin tamamını yazın.
invalid-no-url = Sunucunuzun adresini girin.
invalid-two-auths = Ya kullanıcı adı ve parola ya da OAuth 2 kullanın.
invalid-param-line = Her satıra ad=değer biçiminde bir parametre yazın ve her adı bir kez kullanın.

## portal/endpoint_form

endpoint-settings = Uç nokta ayarları
add-endpoint-lead = Olaylar, JSON gövdeli ve imzalı POST istekleri olarak gelir.
field-url = Uç nokta URL’si
field-url-hint = `https://example.com/webhooks` gibi, 2xx yanıtı veren herkese açık bir HTTPS adresi. Portalda başka bir sunucuya ya da bağlantı noktasına taşımak için gizli başlıkları ve kimlik bilgilerini yeniden girin.
invalid-enter-again = Gizli bir değer başka bir sunucuya ya da bağlantı noktasına aktarılmaz. Yıldızların yerine yeniden girin ya da kaldırın.
field-description = Açıklama (isteğe bağlı)
field-description-hint = Ne işe yaradığını hatırlatan bir not.
field-types = Olay türleri (isteğe bağlı)
field-types-hint = Virgülle ayırın; `order.*` bütün bir aileyi kapsar. Tüm olayları almak için boş bırakın.
choose-none = Sonradan eklenen türler dahil tüm olayları almak için hiçbirini seçmeyin.
field-other-types = Diğer türler (isteğe bağlı)
field-other-types-hint = Virgülle ayırın; `order.*` bütün bir aileyi kapsar.
field-email = Bildirimler için e-posta (isteğe bağlı)
field-email-hint = Teslimatlar kesin olarak başarısız olunca ya da uç nokta askıya alınınca haber verilir.
field-headers = Özel başlıklar (isteğe bağlı)
field-headers-hint = Her satıra bir tane, `Ad: değer` biçiminde. Değerler bir daha gösterilmez; korumak için yıldızlara dokunmayın.
part-narrow = Olayları daralt
field-channels = Kanallar
field-channels-hint = En çok on tane, virgülle ayrılmış. Kanal varsa yalnızca bunlardan birini taşıyan olaylar gönderilir.
field-filter = Filtre
field-filter-hint = Olayın tamamına uygulanan bir Amazon EventBridge deseni, örneğin `{"{"}"data": {"{"}"total": [{"{"}"numeric": [">", 100]{"}"}]{"}"}{"}"}`.
part-auth = Temel kimlik doğrulama ya da OAuth 2
field-username = Kullanıcı adı
field-username-hint = Temel kimlik doğrulama için. Bir daha gösterilmez; korumak için yıldızlara dokunmayın.
field-password = Parola
field-password-hint = Bir daha gösterilmez.
field-token-url = Belirteç adresi
field-token-url-hint = Kullanıcı adı yerine OAuth 2 istemci kimlik bilgileri için.
field-client-id = İstemci kimliği
field-client-id-hint = Belirteç sunucunuzun bizi tanıdığı kimlik.
field-client-secret = İstemci parolası
field-client-secret-hint = Bir daha gösterilmez.
field-scope = Kapsam
field-scope-hint = İsteğe bağlı. Birden fazlaysa boşlukla ayırın.
field-token-params = Belirteç parametreleri
field-token-params-hint = İsteğe bağlı. Her satıra bir tane, örneğin `audience=https://api.example.com`. Görünür kalırlar; buraya gizli bilgi yazmayın.
part-tls = Zaman aşımı ve TLS
field-timeout = Saniye olarak zaman aşımı
field-timeout-hint = 1 ile 30 arasında. Varsayılan için boş bırakın.
field-certificate = İstemci sertifikası
field-certificate-hint = Karşılıklı TLS için, PEM biçiminde. Korumak için yıldızlara dokunmayın.
field-private-key = Özel anahtar
field-private-key-hint = Sertifikanın anahtarı, PEM biçiminde. Bir daha gösterilmez.
field-authority = Kendi sertifika otoriteniz
field-authority-hint = Sunucunuzun sertifikası herkese açık bir otoriteden değilse, PEM biçiminde. Kendinden imzalıysa sertifikanın kendisini girin.
part-aws = Bunun yerine AWS’ye gönder
field-role-arn = IAM rolü
save = Değişiklikleri kaydet
cancel = Vazgeç
pause = Duraklat
pause-effect = Teslimatları bekletilir ve deneme haklarını tüketmez. Sürdürdüğünüzde gönderilirler.
pause-endpoint = Uç noktayı duraklat
pause-until = Kendiliğinden sürecekse bitiş
disable = Devre dışı bırak
disable-effect = Bekletilenler dâhil tüm teslimatları gönderilmeden başarısız olur. Sürdürdükten sonra onları kurtarabilirsiniz.
disable-endpoint = Uç noktayı devre dışı bırak
delete = Sil
delete-effect = Bekleyen teslimatları iptal edilir.
role-arn-help = Bir SQS kuyruğu, SNS konusu ya da EventBridge veri yolu için URL yerine ARN’sini verin. Bu rol oraya gönderebilmeli ve `{ $account }` AWS hesabına yalnızca `{ $id }` harici kimliğiyle güvenmelidir.
invalid-header-line = Her satır `Ad: değer` biçiminde olmalı.
invalid-header-twice = Bir başlık iki kez verilmiş.
done-added = Uç nokta eklendi. Gizli anahtarı İmzalama altında; çalışıp çalışmadığını bir test olayı gösterir.
done-saved = Değişiklikleriniz kaydedildi.

## portal/endpoint_head

is-suspended = Bu uç nokta askıya alındı
is-suspended-next = Ona hiçbir şey gönderilmiyor. Sunucuyu düzeltin ya da adresi değiştirin, sonra sürdürün.
is-paused = Bu uç nokta duraklatıldı
paused-holds = Teslimatlar bekletiliyor; sürdürülünce gönderilirler. { $n } gün bekleyen teslimat başarısız olur.
resumes-at = Kendiliğinden süreceği zaman:
is-disabled = Bu uç nokta devre dışı
is-disabled-next = Siz sürdürene kadar ona hiçbir şey gönderilmez.
tenant-is-paused = Bu hesabın tüm webhook’ları duraklatıldı
resume-tenant = Müşteriyi sürdür
pause-tenant = Müşteriyi duraklat
pause-tenant-effect = Bu müşterinin tüm teslimatları bekletilir ve deneme haklarını tüketmez. Sürdürdüğünüzde gönderilirler.
inactive-misses = Bu sırada teslimatları başarısız olur; sonradan kurtarabilirsiniz.
resume = Sürdür
breaker-open = Art arda { $n } hatadan sonra teslimatlar bekletiliyor
breaker-why = Sunucunuz toparlanabilsin diye devre kesici açıldı. Teslimatlar birer birer denenir; ilk başarı kalanını serbest bırakır.
fixed = Düzeldi, şimdi gönder
suspended-gone = 410 yanıtı verdi.
suspended-failing = Beş gündür her deneme başarısız oldu.
is-ordered = Bir konunun olayları sırayla, birer birer gönderilir

## portal/endpoints

endpoints-lead = { $product } olaylarınızı bu adreslere gönderir.
egress = Güvenlik duvarınız için: istekler şu adreslerden gelir: `{ $addresses }`.
add-endpoint = Uç nokta ekle
welcome = Olayları kendi sunucunuza alın
step-add = Bir uç nokta ekleyin
step-add-how = Bir HTTPS adresi verin ve alacağı olayları seçin.
step-verify = İmzaları doğrulayın
step-verify-how = Gizli anahtarını ve kendi dilinizde birkaç satır kodu kopyalayın.
step-test = Bir test gönderin
step-test-how = Neyin gönderildiğini ve sunucunuzun ne yanıt verdiğini görün.
events = Olaylar
added = Eklenme
n-types = { $n } tür
all-events = Tüm olaylar
recent-deliveries = Son teslimatlar
view-all = Tümünü gör
one-off-signing = Tek bir istekle verdiğiniz adrese gönderilen olaylar başka bir gizli anahtarla imzalanır:
account-secret = Hesabınızın gizli anahtarı
finding-undeliverable = { $n }{ $more } teslimat başarısız oldu; siz istemedikçe yeniden denenmeyecek
finding-retrying = { $n }{ $more } teslimat hata alıyor; yeniden denenecek
finding-held = { $n }{ $more } teslimat bekletiliyor
signing = İmzalama
settings = Ayarlar
none = Yok
for-about = Yaklaşık { $span } boyunca
done-tested = Bir test olayı sıraya alındı. Sonucu aşağıda görünür.
done-paused = Uç nokta duraklatıldı.
done-unpaused = Uç nokta yeniden etkin.
done-disabled = Uç nokta devre dışı bırakıldı.
done-tenant-paused = Müşteri duraklatıldı.
done-tenant-resumed = Müşteri artık duraklatılmış değil.
done-hastened = Bekleyenler şimdi gönderiliyor.
done-resumed = Uç nokta yeniden etkin. Kaçırdıkları ancak buradan isterseniz gönderilir.
done-deleted = Uç nokta silindi.

## portal/event_type

version = Sürüm
deprecated = kullanımdan kalkıyor
type-is-deprecated = Bu sürüm kullanımdan kalkıyor. Hâlâ teslim ediliyor, ancak bırakmayı planlayın.
type-is-thin = Bu türün teslimatları veri taşımaz. Biri gelince kaynağı kendiniz çekin.
example = Örnek veri
schema = Şema
no-example = Örnek ya da şema yok
no-example-hint = Bu sürümün yalnızca açıklaması var.

## portal/event_types

event-types-lead = Abone olabileceğiniz olaylar.
no-types = Henüz tanımlanmış olay türü yok
no-types-hint = İstediği türleri belirtmezseniz bir uç nokta tüm olayları alır.
description = Açıklama

## portal/feed

feed-lead = Olaylarınızı gönderilmesini beklemeden ya da eksikleri tamamlamak için çekin. Erişim anahtarını `Authorization: Bearer` olarak verin.
make-token = Erişim anahtarı oluştur
copy-it-now = Şimdi kopyalayın. Bir daha gösterilmez:
address = Adres
no-tokens = Erişim anahtarı yok
no-tokens-hint = Bir erişim anahtarı, iptal edilene kadar tüm olaylarınızı okur; başka bir şey yapamaz.
token = Erişim anahtarı
revoke = İptal et
done-revoked = Erişim anahtarı iptal edildi.
revoke-question = Bu erişim anahtarı iptal edilsin mi?
revoke-warning = Akışı `{ $id }` ile okuyan her şey artık reddedilir. Bu geri alınamaz.

## portal/job

job-goes-on = Bu sayfadan ayrılsanız da sürer.
job-failed = Bitmeden durdu. Kalanını yapmak için yeniden başlatın.
job-all-arrived = Tümü yerine ulaştı.
progress = İlerleme
job-not-sent = Ulaşmadı
job-withdrawn = Geri çekilen olaylar
job-replayed = Yayımlandı
job-skipped = Atlandı
job-unknown = Bilinmiyor
job-pending = Hâlâ yolda
see-them = Bunları gör
job-failed-again = Yine başarısız
see-why = Nedenini gör
started = Başlangıç
id = Kimlik
job-overview = Hâlâ süren sorunlar genel bakışta görünür.
job-recovery = Kurtarma
job-recovery-hint = Yeniden sıraya alınan teslimatlar
job-cancellation = İptal
job-cancellation-hint = İşlenen kayıtlar
job-backfill = Geçmiş olayların gönderimi
job-backfill-hint = Sıraya alınan olaylar
job-replay-of-rows = Ayrılan satırların yeniden yayımlanması
job-replay-of-rows-hint = Denenen satırlar
job-replay = Yeniden aktarma
job-replay-hint = Yeniden sıraya alınan olaylar
job-recheck = Reddedilen isteklerin yeniden denetimi
job-recheck-hint = Denetimden geçen istekler
job-incomplete = Eksiklerle bitti
job-not-kept = Son haftada reddedilen en az { $n } istek saklanmadı; yeniden denetim bunları geri getiremez. Sağlayıcıdan yeniden göndermesini isteyin.
job-erasure-of-a-subject = Bir konunun silinmesi
job-erasure-of-a-subject-hint = İşlenen kayıtlar
job-erasure-of-a-tenant = Bir müşterinin silinmesi
job-erasure-of-a-tenant-hint = İşlenen kayıtlar
job-erasure-of-a-source = Bir kaynağın silinmesi
job-erasure-of-a-source-hint = İşlenen kayıtlar
job-other = Bakım
job-other-hint = İşlenen kayıtlar
job-handed-on = Aktarıldı
job-cancelled = İptal edildi
job-cancelled-hint = Bunlar gönderilmeyecek.
job-withdrawn-hint = Akıştan çıkarıldılar; geçmiş olaylarla birlikte de gönderilmezler.
job-replayed-hint = Giden kutusuna geri kondular.
job-skipped-hint = Bunlar için yapılacak bir şey yoktu: ulaşmış ya da yoldaydılar veya onları alan yok.
job-unknown-hint = Sonradan silinmişler ya da bakılamayacak kadar çoklar.
job-still-refused = Saklanan { $n }{ $more } istek denetimden geçmedi. Ya sahteler ya da gizli anahtar veya bir ayar hâlâ yanlış.
job-leads-to-a-tenant = Bu kaynağın yönlendirmeleri bir müşteriye gidiyor. Her olayın o müşterinin uç noktalarına ulaşıp ulaşmadığını kaynağın olay listesi gösterir.
job-last-look = Bulunan her şey silindi. Bulunamayacak kadar yeni kaydedilmiş olaylar için Ulak dört dakika içinde bir kez daha bakacak.
job-subject = Konu veya etiket
job-subject-hint = Yalnızca tek bir konunun veya etiketin olayları. İş, hangisi olduğunu kaydetmez.

## portal/recover

recover = Teslimatları kurtar
recover-lead = Başarısız olanları yeniden gönderin. Zamanlar, listelerdeki gibi yayımlanma zamanlarıdır. Sınır istemediğiniz alanı boş bırakın. Test olayları dışarıda kalır.
recover-everything = Tüm etkin uç noktalar ve tek seferlik adresler
recover-urls = Tek seferlik adresler (webhook_url)
recover-retrying = Yeniden denenmeyi bekleyenler de
recount = Yeniden say
count-is-stale = Seçim değişti. Önce yeniden sayın.
recover-inactive = { $url } etkin değil, bu yüzden ona hiçbir şey gönderilmez.
open-endpoint = Uç noktayı aç
recover-nothing = Kurtarılacak bir şey yok
recover-nothing-hint = Hâlâ gönderilebilecek başarısız teslimatların hiçbiri bu seçime uymuyor. Bekletilenler kendiliğinden gider.
recover-count = { $n }{ $more } teslimat gönderilecek
recover-split = Başarısız: { $failed }. Yeniden denenmeyi bekleyen: { $retrying }.
count-stopped = Sayım burada durdu. Uyanların tümü gönderilecek.
recover-all-tenants = Bu, tüm müşterileri kapsar. Uç noktası etkin olmayanlar yine başarısız olur.
recover-start = Gönder

## portal/selection

selection-types = Olay türleri (virgülle ayırın)
backfill-again = Daha önce aldıkları da
selection-count = Say
selection-widen = Bu seçimlere uyan bir şey yok. Seçimleri genişletip yeniden sayın.
selection-stopped = Sayım burada durdu. Uyanların tümü işlenecek.

## portal/signing

account-secret-lead = Tek bir istekle verdiğiniz adrese gönderilen olayları imzalar.
signing-secret = İmza anahtarı
public-key = Açık anahtar
hide = Gizle
reveal-secret = Gizli anahtarı göster
show-public-key = Açık anahtarı göster
rotating = Anahtar yenileme sürüyor
rotating-until = İkisi de imzalarken yeni anahtarı kurun. Son zaman:
installed = Yeni anahtarı kurdum
rotate = Yenile
rotate-effect = İki anahtar bir süre birlikte imzalar; böylece olay kaçırmadan geçiş yaparsınız.
secret-is-shared = Tüm uç noktalarınız bu anahtarı paylaşır.
old-secret = Eski anahtara ne olsun
rotate-secret = Gizli anahtarı yenile
verify = Her isteği doğrulayın
language = Dil
signing-timestamped = `Webhook-Signature`; zaman damgasının, bir noktanın ve gövdenin HMAC-SHA256 değerini taşır.
skip-repeats = Bir olay iki kez gelebilir; işlediğiniz bir `{ $header }` değerini atlayın.
signing-prefixed = `{ $prefix }-Signature`; zaman damgasını ve onun, bir noktanın ve gövdenin HMAC-SHA256 değerini taşır.
signing-standard = İstekler Standard Webhooks’a uyar; onun kitaplıkları da doğrular.
signing-svix = İstekler hem `webhook-*` hem de `svix-*` başlık adlarıyla Standard Webhooks’a uyar; ikisinin kitaplıkları da doğrular.
signing-ed25519 = İmza Ed25519’dur ve `v1a` ile işaretlenir; her kitaplık bunu okuyamaz. Size yalnızca açık anahtar gerekir.
node = Node
python = Python
go = Go
php = PHP
done-rotated = Gizli anahtar yenilendi. Yenisini gösterip sunucunuza kurun.
done-activated = Yenileme bitti. Artık yalnızca yeni anahtar imzalıyor.

## portal/unframed

unframed = Ayrı bir sekmede açın
unframed-why = Bu tarayıcı, webhook ayarlarının başka bir sitenin içinde oturumunuzu açık tutmasına izin vermiyor.
open-settings = Webhook ayarlarını aç

## problem

back-to-start = Başa dön

## rules

invalid-long = Bu çok uzun. Sınır: { $most }.
invalid-range = { $least } ile { $most } arasında bir sayı girin.
invalid-many = Çok fazla var. Sınır: { $most }.
invalid-empty = Bu alanı doldurun.
invalid-name = Bu geçerli bir ad değil. Boşluksuz yazın; Türkçe harf ve özel işaret kullanmayın.
invalid-json = Bu JSON değil. Satır { $line }, sütun { $column } konumuna bakın.
invalid-type = “{ $type }” bir olay türü değil. `order.paid` gibi, bütün bir aile için `order.*` gibi yazın.
invalid-types = Sağlayıcının türlerini virgülle ayırarak yazın. `*` yalnızca sonda olabilir.
invalid-type-hidden = `{ $type }` türü size sunulmuyor.
invalid-email = `ops@example.com` gibi bir e-posta adresi girin.
invalid-url = `https://example.com/webhooks` gibi tam bir adres girin.
invalid-not-https = Adres `https://` ile başlamalı.
invalid-url-credentials = Bu adrese kullanıcı adı ve parola yazmayın.
invalid-not-public = Adres, internetten erişilebilen genel bir adres olmalı.
invalid-past = Bu zaman geçmiş. Daha ileri bir zaman girin.
invalid-filter = Bu geçerli bir filtre değil. Her alanın değeri bir liste olmalı; alanın altındaki örneğe bakın.
invalid-arn = Bir SQS kuyruğunun, SNS konusunun ya da EventBridge veri yolunun ARN’sini girin.
invalid-role = Bu rol kullanılamaz. Kendi hesabınızdaki bir IAM rolünün ARN’sini girin.
invalid-role-without-arn = Rol yalnızca adres yerine bir ARN verildiğinde kullanılır. Bir ARN verin ya da rolü silin.
invalid-role-open = Rol, dış kimliğiniz olmadan da üstlenilebiliyor. Güven ilkesinde bu kimliği zorunlu kılın.
invalid-role-blind = Rol veri yolunu sorgulayamıyor. Ona `events:DescribeEventBus` izni verin.
invalid-no-bus = Bu ARN ile bir olay veri yolu yok.
invalid-with-aws = Bu ayar kuyruk, konu ya da veri yolu ile kullanılamaz.
invalid-many-endpoints = { $most } uç noktalık sınıra ulaşıldı. Önce birini silin.
invalid-script-moved = Bu uç noktada bizim bir betiğimiz var; onu başka bir sunucuya yalnızca biz taşıyabiliriz.
invalid-two-authorizations = Ya `Authorization` başlığını ya da kimlik doğrulama ayarlarını kullanın.
invalid-part-of-oauth = OAuth 2 için erişim anahtarı adresi, istemci kimliği ve istemci parolası gerekir. Üçünü de verin ya da diğer alanlarını silin.
invalid-nothing-to-keep = Yıldızların yerini tutacağı kayıtlı bir değer yok. Değeri yazın.
invalid-colon = Kullanıcı adında iki nokta olamaz.
invalid-params = Bu parametreler gönderilemez. Az sayıda ve kısa yazın; istemci bilgilerini buraya koymayın.
invalid-many-headers = Başlıklar çok fazla ya da çok uzun. Sınır: { $most } başlık.
invalid-header = `{ $name }` başlığı bu şekilde ayarlanamaz.
invalid-header-name = `X-Api-Key` gibi bir başlık adı girin.
invalid-pem-cut = Bu eksik kopyalanmış. İlk ve son satırıyla birlikte tamamını yapıştırın.
invalid-expired = Bu sertifikanın süresi dolmuş.
invalid-half-identity = İstemci sertifikası ile özel anahtarı birlikte verilir. İkisini de girin.
invalid-certificate = Bu, PEM biçiminde kullanılabilir bir sertifika değil.
invalid-private-key = Bu, PEM biçiminde kullanılabilir bir özel anahtar değil. Parolasız olmalı.
invalid-other-key = Bu anahtar sertifikaya ait değil.
invalid-for-provider = Bu ayar seçilen sağlayıcıya uymuyor.
invalid-key-without-arn = Bu alan yalnızca kendi gizli anahtarınızın ARN’siyle birlikte kullanılır.
invalid-region = Kurulumun bölgesinde olmalı: { $region }.
invalid-query-name = Sorgu parametrelerinin adlarını virgülle ayırarak yazın.
invalid-secret-size = Gizli anahtar boş ya da çok uzun.
invalid-secret-arn = Secrets Manager’daki bir gizli anahtarın tam ARN’sini girin.
invalid-secret-unreadable = Bu gizli anahtar okunamıyor. Onu kurulumun `ExtraSecretArns` listesine ekleyin.
invalid-secret-key = Anahtar/değer biçimindeki gizli anahtarınızda değeri tutan alanın adını yazın.
invalid-secret-form = Bu, sağlayıcının gizli anahtarlarının biçiminde değil.
invalid-secret-revoked = Bu gizli anahtar iptal edilmiş; yeniden ayarlanamaz.
invalid-many-secrets = Zaten beş gizli anahtar kullanımda. Eskilerden birinin bitmesini bekleyin ya da eskileri hemen iptal edin.
invalid-pointer = `/data/customer` gibi bir JSON işaretçisi girin.
invalid-ip = `203.0.113.0/24` gibi adresler ya da aralıklar girin.
invalid-no-claims = Bu sağlayıcıdan herkes erişim anahtarı alabilir. Göndericinizi ayıran bilgileri `ulak apply` ya da API ile belirtin.
invalid-topic = SNS konularının ARN’lerini, her satıra bir tane girin.
invalid-target = Bir kuyruk adresi, bir konunun ya da veri yolunun ARN’sini veya `tenant:acme` girin. Bir HTTP sunucusu için Kaynaklar sayfasındaki “Ulak’ı bir işleyicinin önüne koy” formunu kullanın.
invalid-own-queue = Bu, Ulak’ın kendi kuyruklarından biri.
invalid-many-targets = Bir olay { $most } hedeften fazlasına gidebilir.
invalid-no-subjects = Bu kaynak konunun nerede olduğunu belirtmiyor. Bunu kaynağın ayarlarında belirtin.
invalid-id-reused = Bu kimlik başka bir olaya ait. Yeni bir kimlikle yayımlayın.
warning-role = Rol üstlenilemedi. `{ $account }` AWS hesabına `{ $id }` dış kimliğiyle güvenmeli.
warning-prefix = Başlık öneki bu imza türüyle kullanılmaz.
warning-no-mail = E-posta gönderimi kurulmadığı için henüz e-posta gönderilmiyor.
warning-unknown-type = `{ $type }` katalogdaki hiçbir türle eşleşmiyor; yanlış yazılmış olabilir ve hiçbir olayı almayabilir.
warning-deprecated = `{ $type }` kullanımdan kaldırılıyor.
warning-unknown-field = Hiçbir olayda `{ $path }` alanı bilinmiyor; filtre hepsini eleyebilir. Olayın kendi alanları `data` altındadır.
warning-no-tenant = Henüz `{ $tenant }` adlı bir müşteri yok. Onu ekleyin ve bir uç nokta verin.
warning-short-token = Adresteki anahtar bu kaynağın tek kimlik bilgisi ve tahmin edilebilecek kadar kısa.
warning-no-id = Şema bir olay kimliği belirtmiyor; bu yüzden aynı gövdeler tek olay sayılır.
warning-unreachable = Önceki bir yönlendirme hepsini aldığı için { $number }. yönlendirmeye hiçbir olay ulaşmıyor.

## console/handler

add-handler = Ulak’ı bir işleyicinin önüne koy
add-handler-lead = Ulak sağlayıcının isteklerini alır ve aynı gövde ve imzayla işleyicinize iletir; yeniden dener ve geçmişini tutar.
field-handler-url = İşleyicinizin adresi
field-handler-url-hint = Sağlayıcının bugün gönderdiği adres. Sağlayıcı Stripe gibi zamanı da imzalıyorsa işleyici geç gelen denemeleri kabul etmeli.
set-it-up = Kur
done-handler = Kuruldu. Sağlayıcıda işleyicinizin adresini aşağıdakiyle değiştirin.

## console/usage

usage = Kullanım
usage-lead = Son 30 gün; bir müşteri ya da kaynak seçmezseniz bütün müşteriler. Günler UTC’ye göredir, test olayları sayılmaz.
usage-received = Alınan olaylar
usage-published = Yayımlanan olaylar
usage-delivered = Ulaşan teslimatlar
usage-failed = Başarısız teslimatlar
usage-day = Gün
usage-open = Henüz kesinleşmedi
usage-at-least = Şimdilik en az bu kadar
usage-cut = Bu sayfanın okuduğundan fazlası var; sayılar eksik. Bir müşteri seçin ya da `ulak usage` komutunu çalıştırın.
no-usage = Sayılan bir şey yok
no-usage-hint = Olaylar yayımlandıkça ya da alındıkça burada görünür.
show = Göster

## portal/trial

trial = Neleri alır
trial-lead = Bu uç noktaya hangi olayların gönderileceğini görün. Burada başka bir filtre deneyebilirsiniz; denemek hiçbir şeyi göndermez ve kaydetmez.
try-it = Son olaylarda dene
save-filter = Bu filtreyi kaydet
trial-recent = Son olaylarınız
trial-examples = Türlerin örnekleri
trial-no-events = Denenecek yeni olay yok
trial-no-events-hint = Veri taşımayanlar ve silinenler dışarıda bırakılır.
would-be-sent = Gönderilirdi
would-be-filtered = Gönderilmezdi: filtre
would-not-be-taken = Gönderilmezdi: tür ya da kanal
only-as-a-test = Gerçek bir olay olsaydı bu gönderilmezdi
only-as-a-test-hint = Test her zaman gider, ancak bu uç noktanın türleri ya da filtresi onu almıyor.
